"""What LaTeX's commands look like in Unicode."""


def _table(pairs: str) -> dict[str, str]:
    words = pairs.split()
    return {f"\\{name}": sign for name, sign in zip(words[::2], words[1::2], strict=True)}


def _commands(names: str) -> set[str]:
    return {f"\\{name}" for name in names.split()}


OPERANDS = _table("""
    alpha α  beta β  gamma γ  delta δ  epsilon ϵ  varepsilon ε  zeta ζ  eta η  theta θ  vartheta ϑ
    iota ι  kappa κ  lambda λ  mu μ  nu ν  xi ξ  pi π  varpi ϖ  rho ρ  varrho ϱ  sigma σ  varsigma ς
    tau τ  upsilon υ  phi ϕ  varphi φ  chi χ  psi ψ  omega ω  Gamma Γ  Delta Δ  Theta Θ  Lambda Λ
    Xi Ξ  Pi Π  Sigma Σ  Upsilon Υ  Phi Φ  Psi Ψ  Omega Ω  infty ∞  partial ∂  nabla ∇  hbar ℏ
    ell ℓ  Re ℜ  Im ℑ  aleph ℵ  emptyset ∅  varnothing ∅  forall ∀  exists ∃  nexists ∄  neg ¬
    lnot ¬  angle ∠  triangle △  square □  Box □  blacksquare ■  top ⊤  bot ⊥  checkmark ✓
""")
MARKS = _table("""
    ldots …  dots …  cdots ⋯  vdots ⋮  ddots ⋱  prime ′  degree °  dagger †  ast *  star ⋆  colon :
    { {  } }  lbrace {  rbrace }  lbrack [  rbrack ]  langle ⟨  rangle ⟩  lfloor ⌊  rfloor ⌋
    lceil ⌈  rceil ⌉  | ‖  Vert ‖  lVert ‖  rVert ‖  vert |  lvert |  rvert |  % %  $ $  & &  # #
    _ _  pm ±  mp ∓  backslash \\  uparrow ↑  downarrow ↓  euro €  pounds £
""")
RELATIONS = _table("""
    le ≤  leq ≤  leqslant ≤  ge ≥  geq ≥  geqslant ≥  lt <  gt >  ne ≠  neq ≠  ll ≪  gg ≫  approx ≈
    sim ∼  simeq ≃  cong ≅  equiv ≡  propto ∝  lesssim ≲  gtrsim ≳  coloneqq ≔  triangleq ≜  in ∈
    notin ∉  ni ∋  subset ⊂  subseteq ⊆  subsetneq ⊊  supset ⊃  supseteq ⊇  prec ≺  succ ≻
    preceq ⪯  succeq ⪰  perp ⊥  parallel ∥  mid ∣  nmid ∤  vdash ⊢  models ⊨  to →  rightarrow →
    gets ←  leftarrow ←  leftrightarrow ↔  Rightarrow ⇒  Leftarrow ⇐  Leftrightarrow ⇔  mapsto ↦
    longrightarrow ⟶  longleftarrow ⟵  longleftrightarrow ⟷  Longrightarrow ⟹  Longleftarrow ⟸
    Longleftrightarrow ⟺  implies ⟹  impliedby ⟸  iff ⟺  rightleftharpoons ⇌  therefore ∴  because ∵
""")
OPERATORS = _table("""
    times ×  cdot ·  div ÷  circ ∘  bullet •  oplus ⊕  ominus ⊖  otimes ⊗  odot ⊙  cup ∪  cap ∩
    setminus ∖  land ∧  wedge ∧  lor ∨  vee ∨  bmod mod  mod mod
""")
FUNCTIONS = _table("sum ∑  prod ∏  int ∫  iint ∬  iiint ∭  oint ∮  bigcup ⋃  bigcap ⋂") | {
    command: command[1:]
    for command in _commands("""
        sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh coth exp log ln lg lim limsup
        liminf min max sup inf arg det dim ker deg gcd Pr
    """)
}
ACCENTS = _table("""
    hat \u0302  widehat \u0302  tilde \u0303  widetilde \u0303  bar \u0304  overline \u0305
    dot \u0307  ddot \u0308  check \u030c  vec \u20d7
""")
ALPHABETS = _table("mathbb DOUBLE-STRUCK  mathcal SCRIPT  mathbf BOLD  boldsymbol BOLD  bm BOLD")
SPACES = _commands(", : ; > quad qquad enspace") | {"\\ ", "\\\n"}
FRACTIONS = _commands("frac dfrac tfrac cfrac")
BINOMIALS = _commands("binom dbinom tbinom")
FONTS = _commands("mathrm mathit mathsf mathtt")
LAYOUT = _commands("! displaystyle textstyle limits nolimits nonumber notag")
SIZES = _commands("left right middle") | {
    f"\\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")
}
MATRICES = {
    "matrix": "[]",
    "bmatrix": "[]",
    "pmatrix": "()",
    "vmatrix": "||",
    "Vmatrix": "‖‖",
    "Bmatrix": "{}",
    "cases": "{}",
}
SCRIPTS = {
    "^": dict(
        zip(
            "0123456789+-=()abcdefghijklmnoprstuvwxyzT⊤∘°′†",
            "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀᵀ°°′†",
            strict=True,
        )
    ),
    "_": dict(
        zip("0123456789+-=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
    ),
}
