//! Arithmetic as C defines it, on values that may be unknown. A float is held as the bits of an `f64`.

use half::{bf16, f16};

use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::syntax::{BinaryOp, Scalar};

pub fn float(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

/// A number rounded to a float type. Those of one byte keep only small whole numbers.
#[inline]
pub fn from_float(value: f64, scalar: Scalar) -> i64 {
    let scalar = scalar.held();
    match scalar {
        Scalar::F64 => value.to_bits() as i64,
        Scalar::F32 => f64::from(value as f32).to_bits() as i64,
        Scalar::F16 => f16::from_f64(value).to_f64().to_bits() as i64,
        Scalar::Bf16 => bf16::from_f64(value).to_f64().to_bits() as i64,
        _ if value.fract() == 0.0 && value.abs() <= 8.0 => value.to_bits() as i64,
        _ => UNKNOWN,
    }
}

#[inline(always)]
pub fn wrap(value: i64, scalar: Scalar) -> i64 {
    let unused = 64 - 8 * scalar.size();
    if scalar.is_unsigned() { ((value as u64) << unused >> unused) as i64 } else { value << unused >> unused }
}

#[inline(always)]
pub fn map(lanes: &Lanes, apply: impl Fn(i64) -> i64) -> Lanes {
    let apply = |value| if value == UNKNOWN { UNKNOWN } else { apply(value) };
    match lanes {
        Lanes::Same(value) => Lanes::Same(apply(*value)),
        Lanes::Each(values) => values.iter().map(apply).collect(),
    }
}

/// Applies a function that deals with unknown values itself.
#[inline(always)]
fn zip_all(left: &Lanes, right: &Lanes, apply: impl Fn(i64, i64) -> i64) -> Lanes {
    match (left, right) {
        (Lanes::Same(a), Lanes::Same(b)) => Lanes::Same(apply(*a, *b)),
        (Lanes::Each(all), &Lanes::Same(b)) => all.iter().map(|a| apply(a, b)).collect(),
        (&Lanes::Same(a), Lanes::Each(all)) => all.iter().map(|b| apply(a, b)).collect(),
        (Lanes::Each(a), Lanes::Each(b)) => a.iter().zip(b.iter()).map(|(a, b)| apply(a, b)).collect(),
    }
}

#[inline(always)]
pub fn zip(left: &Lanes, right: &Lanes, apply: impl Fn(i64, i64) -> i64) -> Lanes {
    if matches!(left, Lanes::Same(UNKNOWN)) || matches!(right, Lanes::Same(UNKNOWN)) {
        return Lanes::Same(UNKNOWN);
    }
    zip_all(left, right, |a, b| if a == UNKNOWN || b == UNKNOWN { UNKNOWN } else { apply(a, b) })
}

/// What C leaves undefined, such as a division by zero, comes out unknown.
pub fn binary(op: BinaryOp, scalar: Scalar, left: &Lanes, right: &Lanes) -> Lanes {
    inlined_binary(op, scalar, left, right)
}

/// The same for two numbers.
#[inline]
pub fn of_numbers(op: BinaryOp, scalar: Scalar, left: i64, right: i64) -> i64 {
    // Most operations are on data, or add up indices.
    match (op, scalar) {
        _ if (left == UNKNOWN || right == UNKNOWN) && !matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Comma) => {
            UNKNOWN
        }
        (BinaryOp::Add, Scalar::I64) => left.wrapping_add(right),
        (BinaryOp::Mul, Scalar::I64) => left.wrapping_mul(right),
        (BinaryOp::Add, Scalar::I32) => (left.wrapping_add(right) as i32).into(),
        (BinaryOp::Mul, Scalar::I32) => (left.wrapping_mul(right) as i32).into(),
        _ => of_any_numbers(op, scalar, left, right),
    }
}

#[inline(never)]
fn of_any_numbers(op: BinaryOp, scalar: Scalar, left: i64, right: i64) -> i64 {
    inlined_binary(op, scalar, &Lanes::Same(left), &Lanes::Same(right)).get(0)
}

#[inline(always)]
fn inlined_binary(op: BinaryOp, scalar: Scalar, left: &Lanes, right: &Lanes) -> Lanes {
    use BinaryOp::*;
    let scalar = scalar.held();
    if scalar.is_float() {
        let single = |value: f64| f64::from(value as f32).to_bits() as i64;
        return match (op, scalar) {
            (Add, Scalar::F32) => zip(left, right, |a, b| single(float(a) + float(b))),
            (Sub, Scalar::F32) => zip(left, right, |a, b| single(float(a) - float(b))),
            (Mul, Scalar::F32) => zip(left, right, |a, b| single(float(a) * float(b))),
            _ => zip(left, right, |a, b| real(op, scalar, float(a), float(b))),
        };
    }
    // Only a 64-bit unsigned value can look negative; flipping its top bit makes it compare as signed.
    let flip = if scalar == Scalar::U64 { i64::MIN } else { 0 };
    let bits = i64::from(8 * scalar.size());
    match (op, scalar) {
        (Add, Scalar::I32) => zip(left, right, |a, b| (a.wrapping_add(b) as i32).into()),
        (Add, Scalar::U32) => zip(left, right, |a, b| (a.wrapping_add(b) as u32).into()),
        (Add, Scalar::I64) => zip(left, right, i64::wrapping_add),
        (Mul, Scalar::I64) => zip(left, right, i64::wrapping_mul),
        (Add, _) => zip(left, right, |a, b| wrap(a.wrapping_add(b), scalar)),
        (Sub, _) => zip(left, right, |a, b| wrap(a.wrapping_sub(b), scalar)),
        (Mul, _) => zip(left, right, |a, b| wrap(a.wrapping_mul(b), scalar)),
        (Div, Scalar::U64) => {
            zip(left, right, |a, b| (a as u64).checked_div(b as u64).map_or(UNKNOWN, |value| value as i64))
        }
        (Rem, Scalar::U64) => {
            zip(left, right, |a, b| (a as u64).checked_rem(b as u64).map_or(UNKNOWN, |value| value as i64))
        }
        // Most divisors are powers of two, and a shift is many times as fast.
        (Div | Rem, _)
            if let (Lanes::Each(_), &Lanes::Same(by @ 1..)) = (left, right)
                && by.count_ones() == 1
                && left.range().is_some_and(|(low, high)| low >= 0 && high == wrap(high, scalar)) =>
        {
            if op == Div {
                map(left, |a| a >> by.trailing_zeros())
            } else {
                map(left, |a| a & (by - 1))
            }
        }
        (Div, _) => {
            zip(left, right, |a, b| a.checked_div(b).filter(|&value| value == wrap(value, scalar)).unwrap_or(UNKNOWN))
        }
        (Rem, _) => zip(left, right, |a, b| a.checked_rem(b).unwrap_or(UNKNOWN)),
        (Shl, _) => zip(left, right, |a, b| if (0..bits).contains(&b) { wrap(a << b, scalar) } else { UNKNOWN }),
        (Shr, Scalar::U64) => {
            zip(left, right, |a, b| if (0..bits).contains(&b) { (a as u64 >> b) as i64 } else { UNKNOWN })
        }
        (Shr, _) => zip(left, right, |a, b| if (0..bits).contains(&b) { a >> b } else { UNKNOWN }),
        (Lt, _) => zip(left, right, |a, b| (a ^ flip < b ^ flip).into()),
        (Gt, _) => zip(left, right, |a, b| (a ^ flip > b ^ flip).into()),
        (Le, _) => zip(left, right, |a, b| (a ^ flip <= b ^ flip).into()),
        (Ge, _) => zip(left, right, |a, b| (a ^ flip >= b ^ flip).into()),
        (Eq, _) => zip(left, right, |a, b| (a == b).into()),
        (Ne, _) => zip(left, right, |a, b| (a != b).into()),
        (BitAnd, _) => zip(left, right, |a, b| a & b),
        (BitXor, _) => zip(left, right, |a, b| a ^ b),
        (BitOr, _) => zip(left, right, |a, b| a | b),
        (And, _) => zip_all(left, right, |a, b| if a == 0 || b == 0 { 0 } else { a.max(b) }),
        (Or, _) => zip_all(left, right, |a, b| if a == 1 || b == 1 { 1 } else { a.max(b) }),
        (Comma, _) => right.clone(),
    }
}

fn real(op: BinaryOp, scalar: Scalar, a: f64, b: f64) -> i64 {
    use BinaryOp::*;
    match op {
        Add => from_float(a + b, scalar),
        Sub => from_float(a - b, scalar),
        Mul => from_float(a * b, scalar),
        Div => from_float(a / b, scalar),
        Lt => (a < b).into(),
        Gt => (a > b).into(),
        Le => (a <= b).into(),
        Ge => (a >= b).into(),
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        _ => UNKNOWN,
    }
}

/// Whether every value of one type is held the same way in the other.
pub fn keeps_value(from: Scalar, to: Scalar) -> bool {
    let widens = to.size() > from.size() && (from.is_unsigned() || !to.is_unsigned());
    from == to
        || from.is_float() == to.is_float() && to != Scalar::Bool && (widens || to.size() == 8 || from == Scalar::Bool)
}

/// Whether all values are known, and an integer type holds them as they are.
#[inline]
pub fn fits(lanes: &Lanes, scalar: Scalar) -> bool {
    lanes.range().is_some_and(|(low, high)| wrap(low, scalar) == low && wrap(high, scalar) == high)
}

pub fn convert(from: Scalar, to: Scalar, lanes: &Lanes) -> Lanes {
    let (from, to) = (from.held(), to.held());
    let number = |value: i64| if from == Scalar::U64 { value as u64 as f64 } else { value as f64 };
    match (from.is_float(), to) {
        (true, Scalar::Bool) => map(lanes, |value| (float(value) != 0.0).into()),
        (false, Scalar::Bool) => map(lanes, |value| (value != 0).into()),
        (true, _) if to.is_float() => map(lanes, |value| from_float(float(value), to)),
        (false, _) if to.is_float() => map(lanes, |value| from_float(number(value), to)),
        (true, _) => map(lanes, |value| to_integer(float(value), to)),
        (false, _) if fits(lanes, to) => lanes.clone(),
        (false, _) => map(lanes, |value| wrap(value, to)),
    }
}

fn to_integer(value: f64, to: Scalar) -> i64 {
    let whole = value as i64;
    if whole as f64 == value.trunc()
        && whole == wrap(whole, to)
        && whole != i64::MAX
        && (whole >= 0 || !to.is_unsigned())
    {
        whole
    } else {
        UNKNOWN
    }
}

/// The bytes that a value has in memory.
#[inline]
pub fn to_bits(value: i64, scalar: Scalar) -> i64 {
    match scalar.held() {
        _ if value == UNKNOWN || value == 0 => value,
        Scalar::F32 => (float(value) as f32).to_bits().into(),
        Scalar::F16 => f16::from_f64(float(value)).to_bits().into(),
        Scalar::Bf16 => bf16::from_f64(float(value)).to_bits().into(),
        Scalar::F8 => UNKNOWN,
        _ => (value as u64 & u64::MAX >> (64 - 8 * scalar.size())) as i64,
    }
}

#[inline]
pub fn from_bits(bits: i64, scalar: Scalar) -> i64 {
    match scalar.held() {
        _ if bits == UNKNOWN || bits == 0 => bits,
        Scalar::F32 => f64::from(f32::from_bits(bits as u32)).to_bits() as i64,
        Scalar::F16 => f16::from_bits(bits as u16).to_f64().to_bits() as i64,
        Scalar::Bf16 => bf16::from_bits(bits as u16).to_f64().to_bits() as i64,
        Scalar::F8 => UNKNOWN,
        _ => wrap(bits, scalar),
    }
}
