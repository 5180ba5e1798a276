"""The H.264 header fields that we need. Skipped fields are named as in the standard."""

from .bitstream import (
    MAX_REFERENCES,
    BitReader,
    HeaderError,
    Sequence,
    read_cropped_size,
    slice_header,
)

TITLE = "H.264"
HEADER_BYTES = 1
_NON_IDR, _IDR, SEI, SPS, PPS = 1, 5, 6, 7, 8
SLICES = frozenset({_NON_IDR, _IDR})
PARAMETER_SETS: tuple[int, ...] = (SPS, PPS)
RECOVERY_POINT_NOW = b"\x06\x06\x01\x84\x80"
"""An SEI unit which says that the next picture is whole."""

_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244}
_INTRA_SLICE_TYPES = {2, 4, 7, 9}
_MACROBLOCK = 16
_CUSTOM_ASPECT_RATIO = 255


def unit_type(unit: bytes) -> int | None:
    return unit[0] & 0x1F if len(unit) > HEADER_BYTES and unit[0] < 0x80 else None


def read_pps_id(first_slice: bytes) -> int:
    return _read_slice(first_slice)[1]


def is_intra(slices: list[bytes]) -> bool:
    """Some cameras send I pictures and never an IDR, and players start at those too."""
    return unit_type(slices[0]) == _IDR or all(
        _read_slice(unit)[0] in _INTRA_SLICE_TYPES for unit in slices
    )


def read_recovery_count(reader: BitReader) -> int:
    return reader.unsigned()


def _read_slice(unit: bytes) -> tuple[int, int]:
    """The slice's type and the id of its PPS."""
    reader = slice_header(unit, HEADER_BYTES)
    reader.unsigned()  # first_mb_in_slice
    return reader.unsigned(), reader.unsigned()


def read_sps(reader: BitReader) -> tuple[int, Sequence]:
    profile = reader.bits(8)
    reader.bits(16)  # constraint flags and level_idc
    sps_id = reader.unsigned(31)
    chroma_format, bit_depth = _read_format(reader) if profile in _HIGH_PROFILES else (1, 8)
    reader.unsigned()  # log2_max_frame_num_minus4
    _skip_picture_order(reader)
    references = reader.unsigned(MAX_REFERENCES)
    reader.bits(1)  # gaps_in_frame_num_value_allowed_flag
    columns, rows = reader.unsigned() + 1, reader.unsigned() + 1
    fields = 1 if reader.bits(1) else 2
    reader.bits(fields)  # mb_adaptive_frame_field_flag if interlaced, direct_8x8_inference_flag
    coded_size = (columns * _MACROBLOCK, rows * fields * _MACROBLOCK)
    size = read_cropped_size(reader, coded_size, chroma_format, fields)
    try:
        reorder_depth = _read_reorder_depth(reader) if reader.bits(1) else 0
    except HeaderError:  # cameras cut this part short, and FFmpeg lets them
        reorder_depth = 0
    return sps_id, Sequence(coded_size, size, chroma_format, bit_depth, references, reorder_depth)


def _read_format(reader: BitReader) -> tuple[int, int]:
    chroma_format = reader.unsigned(3)
    if chroma_format == 3:
        reader.bits(1)  # separate_colour_plane_flag
    bit_depth = 8 + max(reader.unsigned(6), reader.unsigned(6))
    reader.bits(1)  # qpprime_y_zero_transform_bypass_flag
    if reader.bits(1):
        for length in [16] * 6 + [64] * (6 if chroma_format == 3 else 2):
            if reader.bits(1):
                _skip_scaling_list(reader, length)
    return chroma_format, bit_depth


def _skip_scaling_list(reader: BitReader, length: int) -> None:
    scale = 8
    for _ in range(length):
        scale = (scale + reader.signed()) % 256
        if not scale:
            break


def _skip_picture_order(reader: BitReader) -> None:
    order_type = reader.unsigned(2)
    if order_type == 0:
        reader.unsigned()  # log2_max_pic_order_cnt_lsb_minus4
    elif order_type == 1:
        reader.bits(1)  # delta_pic_order_always_zero_flag
        reader.signed()  # offset_for_non_ref_pic
        reader.signed()  # offset_for_top_to_bottom_field
        for _ in range(reader.unsigned(255)):
            reader.signed()  # offset_for_ref_frame


def _read_reorder_depth(reader: BitReader) -> int:
    """Reads the video usability information (VUI), which ends with the depth if it gives one."""
    if reader.bits(1) and reader.bits(8) == _CUSTOM_ASPECT_RATIO:
        reader.bits(32)  # sar_width, sar_height
    if reader.bits(1):
        reader.bits(1)  # overscan_appropriate_flag
    if reader.bits(1) and reader.bits(5) & 1:
        reader.bits(24)  # the colour description
    if reader.bits(1):
        reader.unsigned()  # chroma_sample_loc_type_top_field
        reader.unsigned()  # chroma_sample_loc_type_bottom_field
    if reader.bits(1):
        reader.bits(65)  # the timing information
    if _skip_hrd(reader) | _skip_hrd(reader):
        reader.bits(1)  # low_delay_hrd_flag
    reader.bits(1)  # pic_struct_present_flag
    if not reader.bits(1):
        return 0
    reader.bits(1)  # motion_vectors_over_pic_boundaries_flag
    for _ in range(4):
        reader.unsigned()  # the limits on sizes and motion vectors
    return reader.unsigned(MAX_REFERENCES)


def _skip_hrd(reader: BitReader) -> bool:
    """Skips the parameters of a hypothetical reference decoder, and says if there were any."""
    if not reader.bits(1):
        return False
    buffers = reader.unsigned(31) + 1
    reader.bits(8)  # bit_rate_scale, cpb_size_scale
    for _ in range(buffers):
        reader.unsigned()  # bit_rate_value_minus1
        reader.unsigned()  # cpb_size_value_minus1
        reader.bits(1)  # cbr_flag
    reader.bits(20)  # the lengths of four delay fields
    return True
