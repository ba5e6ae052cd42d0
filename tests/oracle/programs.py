"""Small random programs, each with one constant expression. Many are not valid C++, and the compiler weeds those out."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Case(NamedTuple):
    declarations: str
    expression: str


INTEGERS = ["bool", "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "unsigned long"]
INTEGERS += ["long long", "unsigned long long", "wchar_t", "char16_t", "char32_t", "size_t", "int64_t", "uint8_t"]
NUMBERS = [*INTEGERS, "float", "double"]
LITERALS = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "31",
    "200",
    "65535",
    "0x7fffffff",
    "0x80000000",
    "2147483648",
    "0xffffffffffff",
    "017",
    "0b101",
]
CHARACTERS = ["'a'", r"'\xff'", r"'\n'", r"'\101'", "L'a'", "u'é'", "U'z'", "'ab'", "true", "1.5f", "2.25", "1e3", "0x1p4f"]
OPERATORS = ["+", "-", "*", "/", "%", "<<", ">>", "<", ">", "<=", ">=", "==", "!=", "&", "|", "^", "&&", "||"]
# The types and the values that overloads, templates and traits are tried on.
WORLD = (
    "enum Plain { P0, P1 }; enum Small : short { S0 }; enum class Scoped { A, B }; struct Empty {}; "
    "struct Base { int b; }; struct Mid : Base {}; struct Leaf : Mid {}; union Both { int i; float f; }; "
    "struct ToInt { constexpr operator int() const { return 4; } }; struct FromInt { constexpr FromInt(int) {} }; "
    "struct Explicit { constexpr explicit Explicit(int) {} }; "
    "struct Sized { using type = int; constexpr int size() const { return 3; } constexpr int operator+(int) const { return 1; } }; "
    "template <class T, int N = 2> struct Box { T items[N]; };"
)
CLASSES = ["Plain", "Small", "Scoped", "Empty", "Base", "Mid", "Leaf", "Both", "ToInt", "Sized", "Box<int>", "Box<char, 3>"]
LOCALS = (
    "int i = 1; const int ci = 2; long l = 3; short s = 4; float f = 5; int a[3] = {}; const int ca[2] = {}; int* p = &i; "
    "const int* cp = &ci; Base base{}; Leaf leaf{}; const Leaf cleaf{}; Box<int> box{}; Plain e = P1; int& r = i;"
)
VALUES = [
    "i",
    "ci",
    "l",
    "s",
    "f",
    "a",
    "ca",
    "p",
    "cp",
    "base",
    "leaf",
    "cleaf",
    "box",
    "e",
    "r",
    "&leaf",
    "&cleaf",
    "&p",
    "*cp",
]
VALUES += [
    "0",
    "1",
    "1u",
    "1l",
    "1ll",
    "'c'",
    "1.0",
    "1.0f",
    "true",
    "nullptr",
    "P0",
    "S0",
    "Scoped::A",
    "ToInt{}",
    "Leaf{}",
    "Mid{}",
]
VALUES += [
    "std::move(i)",
    "std::move(leaf)",
    "i + s",
    "a[1]",
    "cleaf.b",
    "box.items",
    '"text"',
    "(s, l)",
    "i ? s : s",
    "i ? p : cp",
]
PARAMETERS = ["int", "long", "long long", "unsigned", "short", "char", "bool", "float", "double", "int&", "const int&", "int&&"]
PARAMETERS += ["const long&", "int*", "const int*", "void*", "const void*", "int**", "const char*", "Plain", "Scoped", "FromInt"]
PARAMETERS += [
    "Explicit",
    "Base",
    "Base&",
    "const Base&",
    "Mid&",
    "const Mid&",
    "Leaf&&",
    "Base*",
    "const Base*",
    "Mid*",
    "int (&)[3]",
]
PATTERNS = ["T", "T&", "const T&", "T&&", "T*", "const T*", "T**", "Box<T>", "const Box<T>&", "T (&)[3]"]
TESTS = ["is_integral", "is_floating_point", "is_signed", "is_unsigned", "is_arithmetic", "is_pointer", "is_const", "is_volatile"]
TESTS += ["is_reference", "is_lvalue_reference", "is_rvalue_reference", "is_array", "is_enum", "is_class", "is_union", "is_empty"]
TESTS += ["is_scalar", "is_void", "is_trivially_copyable", "is_fundamental", "is_default_constructible"]
CHANGES = [
    "remove_const",
    "remove_cv",
    "remove_reference",
    "remove_cvref",
    "remove_pointer",
    "remove_extent",
    "decay",
    "add_const",
]
CHANGES += ["add_pointer", "add_lvalue_reference", "add_rvalue_reference", "make_signed", "make_unsigned", "underlying_type"]
REQUIREMENTS = [
    "x + 1;",
    "x % 2;",
    "*x;",
    "x[0];",
    "x.size();",
    "x.b;",
    "x->b;",
    "typename T::type;",
    "++x;",
    "x = 1;",
    "x < x;",
    "!x;",
]
REQUIREMENTS += [
    "-x;",
    "~x;",
    "x == nullptr;",
    "x += 1;",
    "x();",
    "{ x + x } -> std::same_as<int>;",
    "{ x } -> std::convertible_to<long>;",
]
REQUIREMENTS += ["requires sizeof(T) > 2;", "T{};", "x.items[0];", "x && x;", "x << 1;"]
# Tells types apart by a number, so that a value can show what was deduced.
CODE = (
    "template <class T> struct Code { static constexpr long v = sizeof(T) + 16 * std::is_signed_v<T> + 32 * std::is_class_v<T>; }; "
    "template <> struct Code<long long> { static constexpr long v = 61; }; template <> struct Code<char> { static constexpr long v = 62; }; "
    "template <> struct Code<void> { static constexpr long v = 63; }; "
    + "".join(
        f"template <class T> struct Code<{pattern}> {{ static constexpr long v = 7 * Code<T>::v + {digit}; }}; "
        for digit, pattern in enumerate(["const T", "T*", "T&", "T&&"], 1)
    )
)


def number(chance: Random, depth: int) -> str:
    kind = chance.randrange(8) if depth else 0
    if kind == 0:
        literal = chance.choice(LITERALS) + chance.choice(["", "", "", "u", "l", "ul", "ll", "ull"])
        return literal if chance.random() < 0.8 else chance.choice(CHARACTERS)
    first, second = number(chance, depth - 1), number(chance, depth - 1)
    if kind == 1:
        return f"({chance.choice('-~!+')}({first}))"
    if kind == 2:
        return f"(({chance.choice(NUMBERS)}){first})"
    if kind == 3:
        return f"({number(chance, depth - 1)} ? {first} : {second})"
    return f"({first} {chance.choice(OPERATORS)} {second})"


def some_type(chance: Random) -> str:
    written = chance.choice(["", "", "const "]) + chance.choice(chance.choice([NUMBERS, CLASSES]))
    return written + chance.choice(["", "", "", "", "*", "* const", "&", "&&", "[2]", "**", " volatile", "*&"])


def in_function(statements: str) -> str:
    return f"[] {{ {LOCALS} {statements} }}()"


def arithmetic(chance: Random) -> Case:
    value = number(chance, 3)
    if chance.random() < 0.3:
        return Case(CODE, f"Code<decltype({value})>::v")
    if chance.random() < 0.2:
        ty = chance.choice(INTEGERS)
        return Case("", f"[] {{ {ty} x = {number(chance, 1)}; x {chance.choice('+-*/%&|^')}= {value}; return x; }}()")
    return Case("", f"(long long){value}")


def record(chance: Random, name: str, earlier: list[str]) -> tuple[str, list[str]]:
    """A definition, and the members whose offsets can be asked for."""
    is_union = chance.random() < 0.1
    members, names = [], []
    for at in range(chance.randrange(5)):
        ty, own, kind = (
            chance.choice([*NUMBERS, "char", "char", "void*", *earlier, *earlier]),
            f"{name}_{at}",
            chance.randrange(12),
        )
        if kind < 3:
            own = own if chance.random() < 0.85 else ""
            unit, bits = chance.choice([("char", 8), ("unsigned short", 16), ("int", 32), ("unsigned", 32), ("long", 64)])
            members.append(f"{unit} {own} : {chance.randint(0, bits)};")
            continue
        names.append(own)
        before = chance.choice(["alignas(8) ", "alignas(16) ", "private: "]) if kind == 3 else ""
        after = chance.choice([" __attribute__((packed))", " __attribute__((aligned(4)))", " = {}"]) if kind == 4 else ""
        members.append(f"{before}{ty} {own}{f'[{chance.randint(1, 3)}]' if kind == 5 else ''}{after};")
    members += chance.choices(
        ["", f"{name}() {{}}", "virtual void f() {}", "static int count;", f"~{name}() {{}}"], [10, 3, 2, 1, 1]
    )
    bases = [] if is_union else chance.sample(earlier, min(len(earlier), chance.choice([0, 1, 1, 2])))
    head = chance.choices(["", "alignas(16) ", "__attribute__((packed)) "], [8, 1, 1])[0]
    tail = chance.choices(["", " __attribute__((packed))", " __attribute__((aligned(8)))"], [10, 1, 1])[0]
    text = f"{'union' if is_union else 'struct'} {head}{name}{' : ' if bases else ''}{', '.join(bases)} {{ {' '.join(members)} }}{tail};"
    if chance.random() < 0.15:
        text = f"\n#pragma pack(push, {chance.choice([1, 2, 4])})\n{text}\n#pragma pack(pop)\n"
    return text, names


def layouts(chance: Random) -> Case:
    texts, records, names = [], [], []
    for name in "ABC"[: chance.randint(1, 3)]:
        text, names = record(chance, name, records)
        texts.append(text)
        records.append(name)
    offset = f" + 10000 * offsetof({records[-1]}, {chance.choice(names)})" if names else ""
    return Case(" ".join(texts), f"sizeof({records[-1]}) + 300 * alignof({records[-1]}){offset}")


def enums(chance: Random) -> Case:
    values = ["", "", " = -1", " = 200", " = 0x7fffffff", " = 0x80000000", " = 1ll << 40", " = 'a'", " = sizeof(int)", " = 3u"]
    head = chance.choice(["enum E", "enum E", "enum class E", f"enum E : {chance.choice(INTEGERS[1:12])}"])
    declaration = f"{head} {{ X{chance.choice(values)}, Y{chance.choice([*values, ' = X + 2'])}, Z }}; {CODE}"
    asked = [
        "sizeof(E)",
        "(long long)E::Z",
        "E::Y - 300 < 0",
        "Code<decltype(+E::X)>::v",
        "Code<std::underlying_type_t<E>>::v",
        "-E::Z",
    ]
    return Case(declaration, chance.choice(asked))


def overloads(chance: Random) -> Case:
    count, functions = chance.choice([1, 1, 2]), []
    for result in range(chance.randint(2, 6)):
        params = chance.choices(PARAMETERS, k=count)
        head = "template <class T> " if chance.random() < 0.35 else ""
        if head:
            params = [chance.choice(PATTERNS) if at == 0 or chance.random() < 0.5 else param for at, param in enumerate(params)]
        functions.append(
            f"{head}constexpr long pick({', '.join(params)}) {{ return {result}{' + 10 * Code<T>::v' if head else ''}; }}"
        )
    functions += chance.choices(
        ["", "constexpr long pick(...) { return 8; }", "template <class... T> constexpr long pick(T&&...) { return 9; }"]
    )
    return Case(
        f"{WORLD} {CODE} {' '.join(functions)}", in_function(f"return pick({', '.join(chance.choices(VALUES, k=count))});")
    )


def methods(chance: Random) -> Case:
    endings = chance.choice([["", "const", "volatile"], ["&", "const&", "&&", "const&&"]])
    name, params, call = chance.choice([("get", "", "{}.get()"), ("operator[]", "int", "{}[1]"), ("operator long", "", "{} + 0")])
    returns = "" if " " in name else "long "
    members = [
        f"constexpr {returns}{name}({params}) {ending} {{ return {at}; }}"
        for at, ending in enumerate(endings)
        if chance.random() < 0.7
    ]
    target = chance.choice(["x", "cx", "X{}", "std::move(x)", "std::move(cx)", "(*&cx)", "y", "std::as_const(y)", "holder.x"])
    objects = "X x{}; const X cx{}; Y y{}; const Holder holder{};"
    return Case(
        f"struct X {{ {' '.join(members)} }}; struct Y : X {{}}; struct Holder {{ X x; }};",
        f"[] {{ {objects} return {call.format(target)}; }}()",
    )


def deduction(chance: Random) -> Case:
    value = chance.choice(VALUES)
    declared = chance.choice(["auto", "auto&", "const auto&", "auto&&", "auto*", "const auto*", "decltype(auto)", "const auto"])
    statements = [f"{declared} x = {value}; return Code<decltype(x)>::v;", f"return Code<decltype({value})>::v;"]
    statements += [
        f"return Code<decltype(({value}))>::v;",
        f"return []({declared} x) {{ return Code<decltype(x)>::v; }}({value});",
    ]
    return Case(f"{WORLD} {CODE}", in_function(chance.choice(statements)))


def specialisations(chance: Random) -> Case:
    forms = ["{}", "{}", "{}*", "const {}", "const {}*", "{}&", "Box<{}>", "{}[2]", "int", "Base"]
    versions = []
    for result in range(1, chance.randint(2, 6)):
        patterns = [chance.choice(forms).format(chance.choice(names)) for names in (["T"], ["T", "U", "U"])]
        params = ", ".join(f"class {name}" for name in "TU" if any(name in pattern for pattern in patterns))
        versions.append(f"template <{params}> struct Pick<{', '.join(patterns)}> {{ static constexpr int v = {result}; }};")
    given = ", ".join(chance.choice(forms).format(chance.choice(["int", "int", "long", "Base"])) for _ in range(2))
    return Case(
        f"{WORLD} template <class, class> struct Pick {{ static constexpr int v = 0; }}; {' '.join(versions)}",
        f"Pick<{given}>::v",
    )


def traits(chance: Random) -> Case:
    first, second = some_type(chance), some_type(chance)
    asked = [f"std::{chance.choice(TESTS)}_v<{first}>", f"std::{chance.choice(TESTS)}<{first}>::value"]
    asked += [f"Code<std::{chance.choice(CHANGES)}_t<{first}>>::v", f"Code<std::common_type_t<{first}, {second}>>::v"]
    asked += [f"std::{chance.choice(['is_same', 'is_convertible', 'is_base_of', 'is_constructible'])}_v<{first}, {second}>"]
    asked += [f"std::numeric_limits<{chance.choice(INTEGERS)}>::{chance.choice(['max()', 'min()', 'lowest()', 'digits'])}"]
    return Case(f"{WORLD} {CODE}", chance.choice(asked))


def constraints(chance: Random) -> Case:
    concepts = f"template <class T> concept Can = requires(T x) {{ {chance.choice(REQUIREMENTS)} }}; "
    concepts += "template <class T> concept Narrow = sizeof(T) < 4; template <class T> concept NarrowCan = Narrow<T> && Can<T>;"
    names = ["Can", "Narrow", "NarrowCan", "std::integral", "std::signed_integral", "std::floating_point"]
    forms = [
        "template <{0} T> constexpr int pick(T)",
        "template <class T> requires {0}<T> constexpr int pick(T)",
        "template <class T> constexpr int pick(T) requires {0}<T> || {1}<T>",
        "template <class T> requires(!{0}<T>) constexpr int pick(T)",
        "constexpr int pick({0} auto)",
        "template <class T, std::enable_if_t<{0}<T>, int> = 0> constexpr int pick(T)",
        "template <class T> constexpr std::enable_if_t<{0}<T>, int> pick(T)",
        "template <class T> constexpr auto pick(T x) -> decltype(x.size())",
        "template <class T> constexpr int pick(T)",
    ]
    functions = [
        f"{chance.choice(forms).format(*chance.sample(names, 2))} {{ return {at}; }}" for at in range(chance.randint(1, 3))
    ]
    ty = chance.choice([*NUMBERS, *CLASSES, *CLASSES, "int*", "Base*", "const int*", "void*"])
    if chance.random() < 0.5:
        return Case(f"{WORLD} {concepts}", f"Can<{chance.choice(['', '', 'const '])}{ty}>")
    return Case(f"{WORLD} {concepts} {' '.join(functions)} constexpr int pick(...) {{ return 9; }} using X = {ty};", "pick(X{})")


def packs(chance: Random) -> Case:
    op = chance.choice(["+", "-", "*", "/", "<<", "&&", "||", "^", ","])
    fold = chance.choice([f"(x {op} ...)", f"(... {op} x)", f"(x {op} ... {op} 5)", f"(100 {op} ... {op} x)", "sizeof...(x)"])
    values = ", ".join(chance.choices(["1", "2", "3u", "9", "'a'", "20l"], k=chance.randrange(4)))
    return chance.choice(
        [
            Case(f"template <class... T> constexpr auto all(T... x) {{ return {fold}; }}", f"all({values})"),
            Case(f"template <auto... x> constexpr auto all = {fold};", f"all<{values}>"),
            Case(
                f"template <int... x> struct All {{}}; template <int... x> constexpr long all(All<x...>) {{ return {fold}; }}",
                f"all(All<{values}>{{}})",
            ),
        ]
    )


def initialisers(chance: Random) -> Case:
    types = (
        "struct In { int a = 7; char b[2]; }; struct Out { short s; In in[2]; unsigned low : 3; int high : 9; long last = 5; };"
    )
    items = chance.choice(
        ["", "1", "1, 2, 3", "1, {{2}, {3, {4, 5}}}, 6, -7", "1, {}, 2, 200, 8", ".s = 4, .low = 5", ".in = {{.b = {1}}}"]
    )
    part = chance.choice(["s", "in[0].a", "in[0].b[0]", "in[1].a", "in[1].b[1]", "low", "low - 9 < 0", "high", "last"])
    text = chance.choice(['"abc"', r'"a\n\x41\0z"', '"ab" "cd"', 'L"ab"', 'u"é€"', '"é"', r'R"(a\b)"'])
    asked = [
        f"[] {{ Out x{{{items}}}; return x.{part}; }}()",
        f"sizeof({text})",
        f"{text}[1]",
        f"[] {{ char x[] = {text}; return sizeof x + x[1]; }}()",
    ]
    return Case(types, chance.choices(asked, [4, 1, 1, 1])[0])


def macros(chance: Random) -> Case:
    bodies = ["a + b", "(a) * (b)", "a ## b", "sizeof(#a) + b", "OTHER(b, a)", "a __VA_OPT__(- 1) - b", "(a, ## __VA_ARGS__)"]
    test = " ".join(
        [chance.choice(["-1", "0u", "1", "'a'", "NONE", "defined(OTHER)"]), chance.choice(OPERATORS), chance.choice(LITERALS)]
    )
    lines = [
        "#undef OTHER",
        "#undef USE",
        "#define OTHER(a, b) a * 2 - b",
        f"#if {test}",
        f"#define USE(a, b, ...) {chance.choice(bodies)}",
    ]
    lines += ["#else", "#define USE(a, b, ...) a - b", "#endif"]
    args = chance.choices(["1", "20", "3 + 4", "OTHER(1, 2)", "(5, 6)"], k=chance.randint(2, 3))
    return Case("\n" + "\n".join(lines) + "\n", f"3 * USE({', '.join(args)})")


FAMILIES: list[Callable[[Random], Case]] = [
    arithmetic, layouts, enums, overloads, methods, deduction, specialisations, traits, constraints, packs, initialisers, macros,
]  # fmt: skip
