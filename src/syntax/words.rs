//! The words that C++ and CUDA reserve.

/// Takes an operand in brackets, and says nothing about the type.
pub fn is_attribute(word: &str) -> bool {
    matches!(
        word,
        "__attribute__"
            | "__attribute"
            | "__declspec"
            | "__align__"
            | "alignas"
            | "_Alignas"
            | "__builtin_align__"
            | "__launch_bounds__"
            | "__maxnreg__"
            | "__cluster_dims__"
            | "_Pragma"
            | "__pragma"
    )
}

/// A qualifier or a specifier that the outline has no need of.
pub fn is_ignored_qualifier(word: &str) -> bool {
    matches!(
        word,
        "volatile"
            | "__volatile__"
            | "__restrict__"
            | "__restrict"
            | "restrict"
            | "register"
            | "mutable"
            | "explicit"
            | "thread_local"
            | "__thread"
            | "__noinline__"
            | "__grid_constant__"
            | "__extension__"
            | "__cdecl"
            | "__stdcall"
            | "__fastcall"
            | "constinit"
            | "_Noreturn"
    )
}

/// Is, or is part of, a built-in type.
pub fn is_type_word(word: &str) -> bool {
    matches!(
        word,
        "void"
            | "auto"
            | "bool"
            | "_Bool"
            | "char"
            | "short"
            | "int"
            | "long"
            | "signed"
            | "unsigned"
            | "float"
            | "double"
            | "wchar_t"
            | "char8_t"
            | "char16_t"
            | "char32_t"
            | "__int64"
            | "__int128"
            | "__cudoc_f8"
            | "__cudoc_f8_e5m2"
            | "__cudoc_f8_e8m0"
            | "__cudoc_f16"
            | "__cudoc_bf16"
    )
}

/// A specifier that is one word, and leaves it to the rest what is declared.
pub fn is_plain_specifier(word: &str) -> bool {
    matches!(
        word,
        "const"
            | "static"
            | "inline"
            | "__inline"
            | "__inline__"
            | "__forceinline"
            | "__forceinline__"
            | "constexpr"
            | "consteval"
            | "virtual"
            | "__global__"
            | "__device__"
            | "__host__"
            | "__shared__"
            | "__constant__"
            | "__managed__"
    )
}

/// Can only begin a declaration.
pub fn is_specifier(word: &str) -> bool {
    matches!(
        word,
        "extern"
            | "friend"
            | "typedef"
            | "typename"
            | "struct"
            | "class"
            | "union"
            | "enum"
            | "decltype"
            | "typeof"
            | "__typeof__"
    ) || is_plain_specifier(word)
        || is_attribute(word)
        || is_ignored_qualifier(word)
}

/// Cannot be the name of anything.
pub fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "if" | "else"
            | "for"
            | "while"
            | "do"
            | "switch"
            | "case"
            | "default"
            | "break"
            | "continue"
            | "return"
            | "goto"
            | "try"
            | "catch"
            | "throw"
            | "sizeof"
            | "alignof"
            | "__alignof"
            | "__alignof__"
            | "template"
            | "using"
            | "namespace"
            | "operator"
            | "public"
            | "private"
            | "protected"
            | "this"
            | "true"
            | "false"
            | "nullptr"
            | "new"
            | "delete"
            | "static_cast"
            | "reinterpret_cast"
            | "const_cast"
            | "dynamic_cast"
            | "static_assert"
            | "noexcept"
            | "asm"
            | "__asm"
            | "__asm__"
            | "and"
            | "or"
            | "not"
            | "xor"
            | "requires"
            | "typeid"
    ) || is_type_word(word)
        || is_specifier(word)
}
