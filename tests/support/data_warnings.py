"""Catch the warning that fastnet gives about doubtful data."""

import warnings

import fastnet


def catch_data_warning(call):
    """Return `call()` and the text of its `DataWarning`, or "" if it gave none.

    Fail if it gave more than one.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fastnet.DataWarning)
        result = call()
    messages = [str(each.message) for each in caught if each.category is fastnet.DataWarning]
    assert len(messages) <= 1
    return result, "".join(messages)
