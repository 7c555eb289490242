import pytest

from proteus_bot.telegram.rendering import Formatted, render
from tests.rendering.checks import only, rendered, spans


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"A = \pi r^2", "A = πr²"),
        (r"a\times b\le c", "a × b ≤ c"),
        (r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}", "x = (-b ± √(b² - 4ac))/(2a)"),
        (r"\frac{1}{2}mv^2", "(1/2)mv²"),
        (r"a \div \frac{b}{c}", "a ÷ (b/c)"),
        (r"\frac{\frac{a}{b}}{c} - \frac12", "(a/b)/c - 1/2"),
        (r"\frac{(a)(b)}{(c+d)}", "((a)(b))/(c+d)"),
        (r"\frac{a}{b}^2 + \left(\frac{a}{b}\right)^2", "(a/b)² + (a/b)²"),
        (r"2\frac{1}{3}", "2¹⁄₃"),
        (r"\frac{d^2y}{dx^2}", "d²y/dx²"),
        (r"\sqrt{2}x + \sqrt{2x} + \sqrt[3]{8} + 2\sqrt[n]{x}", "(√2)x + √(2x) + ∛8 + 2(ⁿ√x)"),
        (r"e^{i\pi} + e^{-x^2} + e^\pi x", "e^(iπ) + e^(-x²) + e^π x"),
        (r"{x^2}^3 - {a+b}^2 - {a+b}", "(x²)³ - (a+b)² - (a+b)"),
        (r"x_{n+1} = x_b^2 + 10^{-3}", "xₙ₊₁ = x_b^2 + 10⁻³"),
        (r"\sum_{i=1}^{n} i", "∑ᵢ₌₁ⁿ i"),
        (r"\lim_{x \to 0} \frac{\sin x}{x}", "lim_(x → 0) ((sin x)/x)"),
        (r"\int_0^\infty f(x)\,dx", "∫₀^∞ f(x) dx"),
        (r"2\sin\theta\cos(x)", "2 sin θ cos(x)"),
        (r"x \not\in \mathbb{R} \setminus \{0\}", "x ∉ ℝ ∖ {0}"),
        (r"90^\circ, 15\%, \$1{,}000", "90°, 15%, $1,000"),
        (r"v = 3\,\text{m/s} \text{ at most}", "v = 3 m/s at most"),
        (r"\mathbf{v} \ne \bar{v}", "𝐯 ≠ v\u0304"),
        (r"\boxed{x = 4}", "x = 4"),
        (r"\binom{n}{k}", "C(n, k)"),
        (r"\begin{bmatrix} 1 & -2 \\ 3 & 4 \end{bmatrix}", "[1, -2; 3, 4]"),
        (r"\begin{cases} 1, & x > 0 \\ 0 & \text{else} \end{cases}", "{1, x > 0; 0, else}"),
        (r"a^* * b^* < |c|", "a^* * b^* < |c|"),
        (r"a/-\frac{b}{c}", "a/-(b/c)"),
        (r"9.8\,\mathrm{m/s}^2", "9.8 m/s²"),
        (r"\begin{pmatrix}1\\2\end{pmatrix}", "(1; 2)"),
        ("x^{**}", "x^(**)"),
        ("面积 = a*b", "面积 = a*b"),
        ("x", "x"),
        ("7", "7"),
        ("[0, 1)", "[0, 1)"),
        ("O(n log n)", "O(n log n)"),
    ],
)
@pytest.mark.parametrize("form", ["So $@$.", r"So \(@\).", "So $$@$$.", r"So \[ @ \]."])
def test_a_simple_formula_reads_as_unicode(form, latex, text):
    assert only(form.replace("@", latex)) == Formatted(f"So {text}.")


@pytest.mark.parametrize(
    "latex",
    [
        r"\underbrace{a*b*c}_{n} - \unknown{x}",
        r"\overline{a+b}",
        r"\frac{a}{b",
        "2^10",
        "x^(n+1)",
        "x^-1",
        "x^2^3",
        "x^2{}^3",
        r"{a \over b}",
        r"\begin{array}{c|c} a & b \end{array}",
        r"\sqrt{" * 500 + "x" + "}" * 500,
    ],
    ids=lambda latex: latex[:20],
)
def test_any_other_keeps_its_source(latex):
    assert spans(only(rf"So \({latex}\).")) == [("code", latex)]


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("$$\ny\n=\n    x^2\n- 1\n> 0\n$$", "y\n=\nx²\n- 1\n> 0"),
        ("\\[\n\na\n\n+ b\n\n\\]", "a\n+ b"),
        ("Then: $$\na\n- b\n$$", "Then: a\n- b"),
        ("> $$\n> a\n> > b\n> - c\n> $$", "a\n> b\n- c"),
        ("1. Add:\n   \\[\n   a\n   + b\n   \\]\n2. Stop", "1. Add:\na\n+ b\n2. Stop"),
        ("- $5\n- 6$", "• $5\n• 6$"),
        ("- $$\n  a\n  - b\n  $$", "• a\n- b"),
        ("## On $x^2$", "On x²"),
        ("\\begin{align*}\na &= b \\\\[2pt]\n&- c\n\\end{align*}", "a = b\n- c"),
        ("```math\n\\alpha\n- 1\n```\nok", "α\n- 1\n\nok"),
        ("| f | g |\n|-|-|\n| $|x|$ | $||y||$ |", "f   | g\n----+------\n|x| | ||y||"),
        (r"H$_2$O, 5$\mu$m, the $n$th, $ a + b $", "H₂O, 5μm, the nth, a + b"),
        (r"Pay $5 if $x>1$, or $6.", "Pay $5 if x>1, or $6."),
        ("当$x^2$很大，**$y$**也大", "当x²很大，y也大"),
        ("`$a` and $b_1$ and `c$`", "$a and b₁ and c$"),
        ("```sh\necho $$\n```\n$$a^2$$", "echo $$\n\na²"),
        ("```latex\n$\\alpha$\n```", "$\\alpha$"),
        ("    $x^2$", "$x^2$"),
        (r"\$x\$", "$x$"),
        ("| a | b |\n|-|-|\n| $5 | 6$ |", "a  | b\n---+---\n$5 | 6$"),
        (r"A:\(x^2\), $\sqrt{n+1}!$", "A:x², (√(n+1))!"),
        ("$$\ny = x\n- 1\n+ 2", "$$\ny = x\n- 1\n+ 2"),
    ],
)
def test_formulas_among_other_markup(markdown, text):
    assert only(markdown).text == text


@pytest.mark.parametrize(
    "text",
    [
        *["$5 and $10", "$5-$10", "$5/$10", "5$ or 10$", "5 $ + 3 $", "US$5, A$7", "$5 or 6$"],
        *["原价$5，现价3$", "$5k–$1.2M", "cost ($) and tax ($)", "from $ to $$$", "$5 (about 5$)"],
        *["Cafe: $$\nBistro: $$", "$$ is cheap and $$ is not", "$$-$$$", "$, $$ or $$$"],
        *["$PATH:$HOME", "${a}${b}", "$(pwd)/$(date)", "$a+$b", "$1,$2", "$? and $!", "$a$b"],
        *['echo "$a" "$"', "$_.Name -eq $_.Id", "$ cd x\n$ ls\n$ ", "$MY_DIR$", r"$HOME\bin;$PATH"],
        *["AS $$ BEGIN RETURN 1; END $$", "https://a.io/?$top=$n$", "$this->a = $b;"],
        *[r"\(\d+\)", r"s/\(.*\)/\1/", r"see \[1\] and \[x\]", r"\(an aside\)", r"\[a note\]"],
        *[r"\\pc\c$\Users or \\pc\d$\Users", r"C:\data\(b\)", r'sed "s/\(foo\)\(bar\)/x/"'],
    ],
)
def test_other_uses_of_the_delimiters_stay(text):
    assert only(text) == Formatted(text.strip())


def test_a_formula_that_is_being_written_loses_no_sign():
    for answer in ("So $a^* b^* c^* = 1$", "\\[\na^* b^*\n- c\n+ d\n\\]"):
        for length in range(3, len(answer) + 1):
            [frame] = render(answer[:length], is_partial=True)
            assert all(frame.text.count(sign) == answer[:length].count(sign) for sign in "*-+=")


def test_a_formula_longer_than_a_message_is_all_there():
    latex = " - ".join(f"x_{{{number}}}" for number in range(1000))
    assert " ".join(text for _, text in spans(*rendered(f"$${latex}$$"))) == latex
