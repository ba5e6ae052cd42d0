"""Seeded random kernels: index expressions over mixed integer types, with guards, loops and jumps."""

import random

TYPES = ["int", "unsigned", "short", "unsigned char", "signed char", "long", "size_t"]
ELEMENTS = ["float", "double", "short", "unsigned char", "int2"]


class Kernel:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.variables = ["a", "b"]
        self.count = 0

    def value(self, depth: int = 2) -> str:
        pick = self.random.choice
        if depth == 0:
            return pick([*self.variables, *self.variables, "threadIdx.x", "threadIdx.y", "blockIdx.x", "n", "3", "-2"])
        left, right, small = self.value(depth - 1), self.value(depth - 1), self.random.randint(1, 6)
        return pick(
            [
                f"({left} {pick('+-^&|')} {right})",
                f"({left} {pick(['*', '/', '%', '>>'])} {small})",
                f"({pick(TYPES)})({left} - {right})",
                f"({left} {pick(['<', '>=', '=='])} {right} ? {left} : {small})",
                f"min((int){left}, (int){right})",
            ]
        )

    def test(self) -> str:
        comparison = f"{self.value(1)} {self.random.choice(['<', '>', '!=', '<='])} {self.value(1)}"
        return self.random.choice([comparison, comparison, f"{comparison} && {self.value(1)} % 2", f"!({comparison})"])

    def statement(self, depth: int, in_loop: bool) -> str:
        pick, index = self.random.choice, f"{self.value()} % 500"
        simple = [f"out[{index}] = in[{self.value()} % 500];", f"{pick('ab')} {pick(['=', '+=', '^='])} {self.value()} % 99;"]
        jump = pick(["break", "continue"] if in_loop else ["return"])
        kind = self.random.randrange(6 if depth else 3)
        if kind < 3:
            return [*simple, f"if ({self.test()}) {jump};"][kind if self.random.random() < 0.7 else 0]
        if kind == 3:
            return f"if ({self.test()}) {{ {self.block(depth - 1, in_loop)} }} else {{ {self.block(depth - 1, in_loop)} }}"
        if kind == 4:
            cases = [self.block(depth - 1, in_loop) for _ in range(3)]
            return f"switch ({self.value(1)} & 3) {{ case 0: {cases[0]} case 1: {cases[1]} break; default: {cases[2]} }}"
        self.count += 1
        name = f"i{self.count}"
        head = f"for (int {name} = {self.value(1)} % 4; {name} < 5; {name} += {self.random.randint(1, 3)})"
        self.variables.append(name)
        body = self.block(depth - 1, True)
        self.variables.pop()
        return f"{head} {{ {body} }}"

    def block(self, depth: int, in_loop: bool) -> str:
        return " ".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3)))


def generate(seed: int) -> tuple[dict, str]:
    """A case, and the source of its kernel."""
    kernel = Kernel(seed)
    element, first, second = kernel.random.choice(ELEMENTS), *kernel.random.choices(TYPES, k=2)
    source = (
        f"__global__ void generated(const {element}* in, {element}* out, int n) {{\n"
        f"{first} a = threadIdx.x - 2; {second} b = blockIdx.x * 3 + threadIdx.y;\n"
        f"{kernel.block(2, False)}\n{kernel.block(2, False)}\nout[a % 500] = in[b % 500];\n}}\n"
    )
    arguments = {"in": "*", "out": "*", "n": kernel.random.randint(1, 40)}
    return {"kernel": "generated", "grid": "2", "block": "5,2", "args": arguments}, source
