from fastnet.cli.main import main

main()
