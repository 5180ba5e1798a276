"""Small changes to a valid file, for testing its parser."""

from hypothesis import strategies as st


@st.composite
def mutations(draw, original):
    """The bytes with a few stretches overwritten, inserted or removed."""
    data = bytearray(original)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, min(len(data), 200)) | st.integers(0, len(data)))
        new = draw(st.binary(max_size=6))
        data[start : start + draw(st.sampled_from([len(new), 0, 1, len(data)]))] = new
    return bytes(data)
