//! Literals, with the values and the types that C++ gives them.

use super::{ExprKind, Scalar};
use crate::preprocess::{Kind, integer, tokens};

pub(super) fn number(literal: &str) -> Option<ExprKind> {
    let text = literal.split('_').next()?;
    if let Some((value, suffix)) = integer(text.trim_end_matches("i64")) {
        use Scalar::*;
        let longs = suffix.matches(['l', 'z']).count();
        let may_be_unsigned = suffix.contains('u') || text.starts_with('0');
        let fits = |scalar: &Scalar| {
            let most = u64::MAX >> (64 - 8 * scalar.size() + u32::from(!scalar.is_unsigned()));
            value <= most && if scalar.is_unsigned() { may_be_unsigned } else { !suffix.contains('u') }
        };
        let scalar = [I32, U32, I64, U64, LongLong, UnsignedLongLong].into_iter().skip(2 * longs).find(fits);
        return Some(ExprKind::Int(value, scalar.unwrap_or(UnsignedLongLong)));
    }
    let text = text.to_ascii_lowercase().replace('\'', "");
    let scalar = match text.chars().last()? {
        'f' => Scalar::F32,
        'l' => Scalar::LongDouble,
        _ => Scalar::F64,
    };
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let Some((mantissa, exponent)) = digits.strip_prefix("0x").and_then(|hex| hex.split_once('p')) else {
        return Some(ExprKind::Float(digits.parse().ok()?, scalar));
    };
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let whole = u128::from_str_radix(&mantissa.replace('.', ""), 16).ok()?;
    Some(ExprKind::Float(whole as f64 * 2f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(4 * places)), scalar))
}

pub(super) fn character(literal: &str) -> Option<ExprKind> {
    let (prefix, body) = literal.split_once('\'')?;
    let scalar = if prefix == "u8" { Scalar::Char8 } else { unit_type(prefix) };
    Some(match units(body.strip_suffix('\'')?, scalar)?[..] {
        [only] if scalar == Scalar::I8 => ExprKind::Int(only as i8 as u64, scalar),
        [only] => ExprKind::Int(only.into(), scalar),
        // Several characters are the bytes of an `int`.
        ref all => ExprKind::Int(all.iter().fold(0, |word: u32, unit| word << 8 | unit) as i32 as u64, Scalar::I32),
    })
}

/// The element type of string literals that stand side by side, and their elements without the final zero.
pub fn string_units(literals: &str) -> Option<(Scalar, Vec<u32>)> {
    let parts: Vec<(&str, &str)> = tokens(literals)
        .iter()
        .map(|token| token.text.as_str().strip_suffix('"')?.split_once('"').filter(|_| token.kind == Kind::String))
        .collect::<Option<_>>()?;
    let scalar = parts.iter().map(|part| unit_type(part.0.trim_end_matches('R'))).max()?;
    let mut all = Vec::new();
    for (prefix, body) in parts {
        if prefix.ends_with('R') {
            body.split_once('(')?.1.rsplit_once(')')?.0.chars().for_each(|c| encode(c, scalar, &mut all));
        } else {
            all.extend(units(body, scalar)?);
        }
    }
    Some((scalar, all))
}

fn unit_type(prefix: &str) -> Scalar {
    match prefix {
        "L" => Scalar::WideChar,
        "u" => Scalar::Char16,
        "U" => Scalar::Char32,
        _ => Scalar::I8,
    }
}

fn encode(character: char, scalar: Scalar, units: &mut Vec<u32>) {
    match scalar.size() {
        1 => units.extend(character.encode_utf8(&mut [0; 4]).bytes().map(u32::from)),
        2 => units.extend(character.encode_utf16(&mut [0; 2]).iter().map(|&unit| u32::from(unit))),
        _ => units.push(character.into()),
    }
}

/// What stands between the quotes, with its escapes undone.
fn units(body: &str, scalar: Scalar) -> Option<Vec<u32>> {
    let (mut units, mut rest) = (Vec::new(), body);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        if first != '\\' {
            encode(first, scalar, &mut units);
            continue;
        }
        let letter = rest.chars().next()?;
        let (skipped, radix, most) = match letter {
            'x' => (1, 16, usize::MAX),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            '0'..='7' => (0, 8, 3),
            _ => {
                // These letters stand for the codes from 7 on, in order.
                let code = "abtnvfr".find(letter).map_or(letter.into(), |at| at as u32 + 7);
                units.extend((letter != '\n').then_some(code));
                rest = &rest[letter.len_utf8()..];
                continue;
            }
        };
        let length = rest[skipped..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let code = u32::from_str_radix(&rest[skipped..skipped + length], radix).ok()?;
        rest = &rest[skipped + length..];
        if matches!(letter, 'u' | 'U') { encode(char::from_u32(code)?, scalar, &mut units) } else { units.push(code) }
    }
    Some(units)
}
