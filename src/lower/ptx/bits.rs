//! The integer instructions that C has no operator for. Each takes its type and its operands, extended to 64 bits.

use crate::syntax::Scalar;

type Operands = [i64; 4];

/// What a shuffle's rule gives for a lane that keeps its own value.
pub const OUT_OF_RANGE: i64 = -1;
/// What `bfind` gives where all bits are alike.
const NOT_FOUND: i64 = u32::MAX as i64;

fn width(ty: Scalar) -> i64 {
    (8 * ty.size()).into()
}

/// A mask of the lowest `count` bits.
fn lowest(count: i64) -> i64 {
    ((1_i128 << count.clamp(0, 64)) - 1) as i64
}

pub fn shift_left(ty: Scalar, [value, by, ..]: Operands) -> i64 {
    if by < width(ty) { value << by } else { 0 }
}

pub fn shift_right(ty: Scalar, [value, by, ..]: Operands) -> i64 {
    let wide = if ty.is_unsigned() { i128::from(value as u64) } else { value.into() };
    (wide >> by.min(width(ty))) as i64
}

pub fn is_zero(_: Scalar, [value, ..]: Operands) -> i64 {
    (value == 0).into()
}

pub fn add_distance(ty: Scalar, [a, b, sum, _]: Operands) -> i64 {
    sum.wrapping_add(if ty.is_unsigned() { (a as u64).abs_diff(b as u64) } else { a.abs_diff(b) } as i64)
}

pub fn extract(ty: Scalar, [value, start, length, _]: Operands) -> i64 {
    let (start, length) = (start & 0xff, length & 0xff);
    let field = shift_right(ty, [value, start, 0, 0]) & lowest(length);
    let is_negative = !ty.is_unsigned() && length > 0 && value >> ((start + length).min(width(ty)) - 1) & 1 == 1;
    if is_negative { field | !lowest(length) } else { field }
}

pub fn insert(ty: Scalar, [field, into, start, length]: Operands) -> i64 {
    let placed = |value| shift_left(ty, [value, start & 0xff, 0, 0]);
    into & !placed(lowest(length & 0xff)) | placed(field & lowest(length & 0xff))
}

pub fn highest(ty: Scalar, [value, ..]: Operands) -> i64 {
    let magnitude = if value < 0 && !ty.is_unsigned() { !value } else { value };
    (magnitude as u64).checked_ilog2().map_or(NOT_FOUND, i64::from)
}

pub fn shift_to_top(ty: Scalar, operands: Operands) -> i64 {
    match highest(ty, operands) {
        NOT_FOUND => NOT_FOUND,
        position => width(ty) - 1 - position,
    }
}

/// Each of four nibbles picks one of eight bytes, or with its top bit, that byte's sign.
pub fn permute(_: Scalar, [low, high, picks, _]: Operands) -> i64 {
    let bytes = (high << 32 | low).to_le_bytes();
    let picked = |place: usize| {
        let pick = (picks >> (4 * place) & 0xf) as usize;
        if pick < 8 { bytes[pick] } else { (bytes[pick - 8] as i8 >> 7) as u8 }
    };
    u32::from_le_bytes(std::array::from_fn(picked)).into()
}

/// Any function of three bits, by its truth table.
pub fn look_up(_: Scalar, [a, b, c, table]: Operands) -> i64 {
    let matching = |row: i64| {
        let literal = |value: i64, bit: i64| if row & bit != 0 { value } else { !value };
        literal(a, 4) & literal(b, 2) & literal(c, 1)
    };
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |all, row| all | matching(row))
}

pub fn funnel<const LEFT: bool, const CLAMPS: bool>(_: Scalar, [low, high, by, _]: Operands) -> i64 {
    let (both, by) = ((high << 32 | low) as u64, if CLAMPS { by.min(32) } else { by & 31 });
    (if LEFT { both << by >> 32 } else { both >> by }) as i64
}

/// A shuffle's control word holds the bits of a lane that tell its segment, and the farthest lane within that.
fn segment(control: i64) -> i64 {
    control >> 8 & 31
}

fn farthest(lane: i64, control: i64) -> i64 {
    lane & segment(control) | control & 31 & !segment(control)
}

fn if_within(source: i64, lane: i64, control: i64) -> i64 {
    if source <= farthest(lane, control) { source } else { OUT_OF_RANGE }
}

pub fn lane_below(_: Scalar, [lane, by, control, _]: Operands) -> i64 {
    Some(lane - (by & 31)).filter(|&source| source >= farthest(lane, control)).unwrap_or(OUT_OF_RANGE)
}

pub fn lane_above(_: Scalar, [lane, by, control, _]: Operands) -> i64 {
    if_within(lane + (by & 31), lane, control)
}

pub fn lane_across(_: Scalar, [lane, by, control, _]: Operands) -> i64 {
    if_within(lane ^ by & 31, lane, control)
}

pub fn lane_named(_: Scalar, [lane, index, control, _]: Operands) -> i64 {
    if_within(lane & segment(control) | index & 31 & !segment(control), lane, control)
}
