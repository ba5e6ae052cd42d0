//! The arithmetic types and the binary operators.

/// The arithmetic types of C++ and CUDA. `long` has 64 bits and `char` is signed, as on x86-64 Linux.
///
/// Code is run with the few that [`Scalar::held`] returns. The others differ from those only as types.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    /// `char`, which is neither `signed char` nor `unsigned char`.
    I8,
    SignedChar,
    U8,
    Char8,
    I16,
    U16,
    Char16,
    WideChar,
    Char32,
    I32,
    U32,
    I64,
    U64,
    LongLong,
    UnsignedLongLong,
    /// `__nv_fp8_e4m3`.
    F8,
    F8E5m2,
    F8E8m0,
    F16,
    Bf16,
    F32,
    F64,
    /// Device code computes with it as with `double`.
    LongDouble,
}

impl Scalar {
    pub const ALL: [Self; 24] = {
        use Scalar::*;
        [
            Bool,
            I8,
            SignedChar,
            U8,
            Char8,
            I16,
            U16,
            Char16,
            WideChar,
            Char32,
            I32,
            U32,
            I64,
            U64,
            LongLong,
            UnsignedLongLong,
            F8,
            F8E5m2,
            F8E8m0,
            F16,
            Bf16,
            F32,
            F64,
            LongDouble,
        ]
    };

    /// The type that stands for it in code that is run.
    pub fn held(self) -> Self {
        match self {
            Self::SignedChar => Self::I8,
            Self::Char8 => Self::U8,
            Self::Char16 => Self::U16,
            Self::WideChar => Self::I32,
            Self::Char32 => Self::U32,
            Self::LongLong => Self::I64,
            Self::UnsignedLongLong => Self::U64,
            Self::F8E5m2 | Self::F8E8m0 => Self::F8,
            Self::LongDouble => Self::F64,
            _ => self,
        }
    }

    /// How many bytes of it hold a value.
    pub fn size(self) -> u32 {
        use Scalar::*;
        match self {
            Bool | I8 | SignedChar | U8 | Char8 | F8 | F8E5m2 | F8E8m0 => 1,
            I16 | U16 | Char16 | F16 | Bf16 => 2,
            I32 | U32 | WideChar | Char32 | F32 => 4,
            I64 | U64 | LongLong | UnsignedLongLong | F64 | LongDouble => 8,
        }
    }

    pub fn is_float(self) -> bool {
        self >= Self::F8
    }

    /// Whether it is one of the floating types that the toolkit defines as classes.
    pub fn is_narrow_float(self) -> bool {
        (Self::F8..Self::F32).contains(&self)
    }

    pub fn is_unsigned(self) -> bool {
        use Scalar::*;
        matches!(self, Bool | U8 | Char8 | U16 | Char16 | U32 | Char32 | U64 | UnsignedLongLong)
    }

    /// C's integer promotion.
    pub fn promoted(self) -> Self {
        if self == Self::Char32 { Self::U32 } else { self.max(Self::I32) }
    }

    /// C's usual arithmetic conversions. The variants are ordered so that this is nearly always the greater.
    pub fn common(self, other: Self) -> Self {
        match (self.promoted(), other.promoted()) {
            (Self::U64, Self::LongLong) | (Self::LongLong, Self::U64) => Self::UnsignedLongLong,
            (first, second) => first.max(second),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "char",
            Self::SignedChar => "signed char",
            Self::U8 => "unsigned char",
            Self::Char8 => "char8_t",
            Self::I16 => "short",
            Self::U16 => "unsigned short",
            Self::Char16 => "char16_t",
            Self::WideChar => "wchar_t",
            Self::Char32 => "char32_t",
            Self::I32 => "int",
            Self::U32 => "unsigned",
            Self::I64 => "long",
            Self::U64 => "unsigned long",
            Self::LongLong => "long long",
            Self::UnsignedLongLong => "unsigned long long",
            Self::F8 => "fp8_e4m3",
            Self::F8E5m2 => "fp8_e5m2",
            Self::F8E8m0 => "fp8_e8m0",
            Self::F16 => "half",
            Self::Bf16 => "bfloat16",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::LongDouble => "long double",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Gt,
    Le,
    Ge,
    Eq,
    Ne,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Comma,
}

/// Each operator, in the order of the enum, with how tightly it binds.
const OPERATORS: [(BinaryOp, &str, u8); 19] = {
    use BinaryOp::*;
    [
        (Mul, "*", 12),
        (Div, "/", 12),
        (Rem, "%", 12),
        (Add, "+", 11),
        (Sub, "-", 11),
        (Shl, "<<", 10),
        (Shr, ">>", 10),
        (Lt, "<", 9),
        (Gt, ">", 9),
        (Le, "<=", 9),
        (Ge, ">=", 9),
        (Eq, "==", 8),
        (Ne, "!=", 8),
        (BitAnd, "&", 7),
        (BitXor, "^", 6),
        (BitOr, "|", 5),
        (And, "&&", 4),
        (Or, "||", 3),
        (Comma, ",", 0),
    ]
};

impl BinaryOp {
    pub fn from_text(text: &str) -> Option<Self> {
        let text = match text {
            ";" | ")" | "]" | "}" => return None,
            "and" => "&&",
            "or" => "||",
            "xor" => "^",
            other => other,
        };
        OPERATORS.iter().find(|row| row.1 == text).map(|row| row.0)
    }

    pub fn text(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    pub fn strength(self) -> u8 {
        OPERATORS[self as usize].2
    }

    pub fn compares(self) -> bool {
        (Self::Lt..=Self::Ne).contains(&self)
    }
}
