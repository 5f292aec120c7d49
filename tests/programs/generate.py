"""Prints a C program, made from a seed, with the shapes of function that compilers find hard.

Function N calls only lower ones. The program prints a checksum, and then how often each ran.
"""

import random
import sys

FUNCTIONS = 60


def call(rng: random.Random, number: int) -> str:
    if not number:
        return "x * 3"
    if rng.random() < 0.2:
        return f"table[x % {number}](x / 2, y)"
    return f"f{rng.randrange(number)}(x / {rng.randint(2, 5)}, y + {rng.randrange(9)})"


def switch(rng: random.Random, number: int) -> str:
    cases = rng.randint(5, 9)
    endings = ["", "", "break;", "return y;", "return x;", f"return {call(rng, number)};"]
    body = " ".join(
        f"case {case}: y {rng.choice('+-^|')}= {rng.randrange(300)}; {rng.choice(endings)}"
        for case in range(cases)
    )
    return f"switch (x % {cases + 1}) {{ {body} }}"


def computed_goto(rng: random.Random, label: str) -> str:
    targets = [f"&&{label}{letter}" for letter in "abc"]
    if rng.random() < 0.5:
        table = f"static void *const to[] = {{ {', '.join(targets)} }}; goto *to[x % 3];"
    else:
        distances = ", ".join(f"{target} - {targets[0]}" for target in targets)
        table = f"static const int to[] = {{ {distances} }}; goto *({targets[0]} + to[x % 3]);"
    return f"{{ {table} {label}a: y++; {label}b: y *= 3; {label}c: if (y % 5 == 0) return y; }}"


def statement(rng: random.Random, number: int, place: int) -> str:
    return rng.choice(
        [
            switch(rng, number),
            computed_goto(rng, f"l{place}"),
            f"if (x % {rng.randint(2, 7)} == 0) return {call(rng, number)};",
            f"if (y % {rng.randint(2, 7)} == 0) return {rng.randrange(3)};",
            f"if (x % 11 == 3) {{ rarely(y); y ^= {call(rng, number)}; }}",
            f"for (word i = x % 5; i; i--) y += i * {rng.randrange(99)};",
            f"y += {call(rng, number)};",
            f"{{ double d = (double)(x % 99) * 1.5; y += {call(rng, number)}; y += (word)d; }}",
            "{ volatile word room[x % 7 + 1]; room[0] = y; y += room[0] >> 3; }",
        ]
    )


def main(seed: int) -> None:
    rng = random.Random(seed)
    names = [f"f{number}" for number in range(FUNCTIONS)]
    print("#include <stdio.h>\ntypedef unsigned long word;")
    print(f"static word calls[{FUNCTIONS}]; volatile word sink;")
    print(f"extern word (*table[{FUNCTIONS}])(word, word);")
    print("__attribute__((cold, noinline)) static void rarely(word y) { sink = y; }")
    for number, name in enumerate(names):
        body = "\n".join(statement(rng, number, place) for place in range(rng.randrange(4)))
        result = rng.choice(["y", "x ^ y", call(rng, number)])
        print(f"__attribute__((noinline)) static word {name}(word x, word y) {{")
        print(f"calls[{number}]++;\n{body}\nreturn {result}; }}")
    print(f"word (*table[])(word, word) = {{ {', '.join(names)} }};")
    print(f"""int main(void) {{
        word sum = 0;
        for (word i = 0; i < 6000; i++) sum = sum * 31 + table[i % {FUNCTIONS}](i * 7919 / 13, sum);
        printf("sum %lu\\n", sum);
        for (int i = 0; i < {FUNCTIONS}; i++) printf("f%d %lu\\n", i, calls[i]);
    }}""")


main(int(sys.argv[1]))
