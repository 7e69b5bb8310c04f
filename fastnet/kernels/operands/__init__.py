"""The forms that a layer's inputs X can take. Each module holds all the code of one `Operand`."""
