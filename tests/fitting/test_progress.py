"""The progress bar in a notebook."""

import pytest

from tests.support.marks import needs


@needs("nbclient", "ipykernel")
@pytest.mark.slow
def test_a_notebook_shows_one_bar_and_the_summary():
    import nbclient
    import nbformat

    code = (
        "import fastnet; data = fastnet.load_dataset('penguins')\n"
        "x = data.x_train.rename(columns={'island': '<b>'})\n"
        "fastnet.train(x, data.y_train, epochs=7, progress=True)"
    )
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    outputs = nbclient.execute(book).cells[0].outputs
    bar, model = (each.data["text/html"] for each in outputs if "compiling" not in str(each))
    assert bar.startswith('<progress value="7" max="7"></progress> <code>epoch 7/7')
    assert "&lt;fastnet.Model" in model
    assert "Categories: &lt;b&gt; (3)" in model
