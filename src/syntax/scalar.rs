//! The arithmetic types and the binary operators.

/// `long` has 64 bits and `char` is signed, as on x86-64 Linux.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F8,
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    pub const ALL: [Self; 14] = {
        use Scalar::*;
        [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F8, F16, Bf16, F32, F64]
    };

    pub fn size(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::F8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        self >= Self::F8
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// C's integer promotion.
    pub fn promoted(self) -> Self {
        self.max(Self::I32)
    }

    /// C's usual arithmetic conversions. The variants are ordered so that this is the greater.
    pub fn common(self, other: Self) -> Self {
        self.promoted().max(other)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "char",
            Self::U8 => "unsigned char",
            Self::I16 => "short",
            Self::U16 => "unsigned short",
            Self::I32 => "int",
            Self::U32 => "unsigned",
            Self::I64 => "long",
            Self::U64 => "unsigned long",
            Self::F8 => "fp8",
            Self::F16 => "half",
            Self::Bf16 => "bfloat16",
            Self::F32 => "float",
            Self::F64 => "double",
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
