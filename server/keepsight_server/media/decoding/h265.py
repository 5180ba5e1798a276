"""The H.265 header fields that we need. Skipped fields are named as in the standard."""

from .bitstream import MAX_REFERENCES, BitReader, Sequence, read_cropped_size, slice_header

TITLE = "H.265"
HEADER_BYTES = 2
_VPS, SPS, PPS, SEI = 32, 33, 34, 39
_RANDOM_ACCESS_SLICES = range(16, 22)
SLICES = frozenset({*range(10), *_RANDOM_ACCESS_SLICES})
PARAMETER_SETS: tuple[int, ...] = (_VPS, SPS, PPS)
END_MARKS = frozenset({36, 37})  # of a sequence and of the bitstream

_PROFILE_BITS = 88
_LEVEL_BITS = 8
_SUB_LAYER_SLOTS = 8


def unit_type(unit: bytes) -> int | None:
    """None for a unit outside the base layer, such as the second view of a stereo pair."""
    if len(unit) < HEADER_BYTES or unit[0] & 0x81 or not 0 < unit[1] < 8:
        return None
    return unit[0] >> 1


def read_pps_id(first_slice: bytes) -> int:
    reader = slice_header(first_slice, HEADER_BYTES)
    reader.bits(1)  # first_slice_segment_in_pic_flag
    if is_intra([first_slice]):
        reader.bits(1)  # no_output_of_prior_pics_flag
    return reader.unsigned()


def is_intra(slices: list[bytes]) -> bool:
    return unit_type(slices[0]) in _RANDOM_ACCESS_SLICES


def read_recovery_count(reader: BitReader) -> int:
    return max(reader.signed(), 0)


def read_sps(reader: BitReader) -> tuple[int, Sequence]:
    reader.bits(4)  # sps_video_parameter_set_id
    sub_layers = reader.bits(3)
    reader.bits(1)  # sps_temporal_id_nesting_flag
    _skip_profiles(reader, sub_layers)
    sps_id = reader.unsigned(15)
    chroma_format = reader.unsigned(3)
    if chroma_format == 3:
        reader.bits(1)  # separate_colour_plane_flag
    coded_size = (reader.unsigned(), reader.unsigned())
    size = read_cropped_size(reader, coded_size, chroma_format)
    bit_depth = 8 + max(reader.unsigned(8), reader.unsigned(8))
    reader.unsigned()  # log2_max_pic_order_cnt_lsb_minus4
    for _ in range(1 + sub_layers * reader.bits(1)):  # the last is for the whole stream
        references = reader.unsigned(MAX_REFERENCES)
        reorder_depth = reader.unsigned(MAX_REFERENCES)
        reader.unsigned()  # sps_max_latency_increase_plus1
    return sps_id, Sequence(coded_size, size, chroma_format, bit_depth, references, reorder_depth)


def _skip_profiles(reader: BitReader, sub_layers: int) -> None:
    reader.bits(_PROFILE_BITS + _LEVEL_BITS)
    if sub_layers:
        lengths = [
            reader.bits(1) * _PROFILE_BITS + reader.bits(1) * _LEVEL_BITS
            for _ in range(_SUB_LAYER_SLOTS)
        ]
        reader.bits(sum(lengths[:sub_layers]))
