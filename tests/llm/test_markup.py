"""What people are shown of a model's text, wherever the stream is cut."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proteus_bot.llm.markup import Screen

TOOLS = ("book_table", "menu")
CALL = '{"name": "book_table", "arguments": {"seats": 2}}'

THOUGHTS = [
    "<think>hm</think>Yes.",
    " <Thinking>\nhm `\n</Thinking>\n\nYes.",
    "<reasoning>hm</reasoning><thought>and</thought> Yes.",
    "<seed:think>hm</seed:think>Yes.",
    "[THINK]hm[/THINK]Yes.",
    "◁think▷hm◁/think▷Yes.",
    "<|channel>thought\nhm<channel|>Yes.",
    "<unused94>thought\nhm<unused95>Yes.",
    "<|START_THINKING|>hm<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>",
    "<|begin_of_thought|>hm<|end_of_thought|>\n<|begin_of_solution|>Yes.<|end_of_solution|>",
    "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
    "<|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
    "analysisThey ask.assistantfinalYes.",
    '<details type="reasoning" done="true">\n<summary>hm</summary></details>\nYes.',
    "```thinking\nhm\n```\nYes.",
    "<think>hm</think><answer>Yes.</answer>",
    "Yes.<think>Was that right?</think>",
    "Yes.<think>\nAnd never closed",
    "</think>Yes.",
    '<think mode="deep">hm</think>Yes.',
    "<thought_process>hm</thought_process>Yes.",
    "\ufeff<think> the user asks</think>Yes.",
]
UNOPENED = ["hm\n</think>\n\nYes.", "They ask.</think>Yes.", "hm[/THINK]Yes."]
CITED = [
    "Yes.\ue200cite\ue202turn0search3\ue202turn1news0\ue201",
    "Yes.\ue200cite\ue202turn0sea",
    '\ue200entity\ue202["word","Yes",0]\ue201.',
    "Yes.citeturn0search3turn0search12",
    "Yes.fileciteturn0file1",
    "Yes【7:1†menu.pdf】【2†L4-L9】.",
    "Yes.:contentReference[oaicite:3]{index=3}",
    "[cite_start]Yes[cite: 4, 12].",
    'Yes.<grok:render type="x">\n<argument name="citation_id">3</argument>\n</grok:render>',
    'Yes.{render_inline_citation citation_id="3"}',
    '<cite index="1-2,1-3">Yes</cite>.',
    "<co>Yes</co: 0:[1,2]>.",
    "Yes[web:12].",
]
CALLS = [
    CALL,
    f"[{CALL}, {CALL}]",
    f"{CALL}\n{CALL}",
    CALL[:-8],
    '{\n  "type": "function",\n  "name": "menu",\n  "parameters": {}\n}',
    '{"arguments": {"note": "' + "x" * 200 + '"}, "name": "book_table"}',
    '{"tool_calls": [{"id": "1", "function": {"name": "menu", "arguments": "{}"}}]}',
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"<tool_call>{CALL}</tool_call>\nYour table is booked.",
    '<tool_call>{"name": "made_up"}',
    "<tool_call>book_table\n<arg_key>seats</arg_key><arg_value>2</arg_value></tool_call>",
    "<function=book_table><parameter=seats>2</parameter></function>",
    '<function_calls>\n<invoke name="menu">\n</invoke>\n</function_calls>',
    '<minimax:tool_call><invoke name="menu"></invoke></minimax:tool_call>',
    f"[TOOL_CALLS] [{CALL}]",
    "[TOOL_CALLS]menu[ARGS]{}",
    f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]",
    f"<|python_tag|>{CALL}",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.menu:0<|tool_call_end|>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>menu<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
    "<｜DSML｜function_calls",
    "<|tool_call>call:menu{}<tool_call|>",
    "<|channel|>commentary to=functions.menu <|constrain|>json<|message|>{}<|call|>",
    "to=functions.menu json{}",
    "```tool_code\nprint(default_api.menu())\n```",
    "book_table(seats=2)",
    "[book_table(seats=2), menu()]",
    'functions.book_table:0{"seats": 2}',
    "<book_table>\n<seats>2</seats>\n</book_table>",
    'Action: book_table\nAction Input: {"seats": 2}',
    '[Called book_table with {"seats":2}]',
    '[Tool call: book_table({"seats": 2})]',
    f"{CALL}\nI will tell you when it is done.",
    CALL.replace('"', "'"),
    f"<tools>\n{CALL}\n</tools>",
    f"functools[{CALL}]",
    f"<|function_call|>{CALL}",
    '{"name": "menu"}',
    '{"book_table": {"seats": 2}}',
    '{"tool_uses": [{"recipient_name": "functions.menu", "parameters": {}}]}',
    '<tool_call name="menu">{}</tool_call>',
    '<tool name="menu">{}</tool>',
    "<function>menu</function>{}",
    '<book_table seats="2"/>',
    'book_table\n{"seats": 2}',
    'book_table(note="by the window :)"), menu()',
    "book_table(note='1) by the window')",
    "book_table(note='Ada's table :)', seats=2)",
    "tool_code\nprint(default_api.menu())",
    f"```json\n{CALL}\n```",
    f"```JSON \r\n{CALL}\r\n```".replace('"', "'"),
]
ANSWERS = [
    f"A call looks like this:\n```json\n{CALL}\n```",
    f"```json\n{CALL}\n```\nThat is a call.",
    f"Here is one.\n```json\n{CALL}\n```\nThe host runs it.",
    "Use a loop.\n```python\nfor dish in menu():\n    print(dish)\n```",
    "Call it like this.\n```python\nbook_table(seats=2)\n```",
    'Here is your config.\n```json\n{"menu": {"id": "file"}}\n```',
    'Here is the button.\n```json\n{"label": "Open", "action": "menu"}\n```',
    f"Qwen uses this format.\n```xml\n<tool_call>{CALL}</tool_call>\n```",
    "menu(year='90s) lists the food of that decade.\nEnjoy your meal.",
    "menu('it's (all) free') returns a list",
    f"~~~\n<tool_call>{CALL}</tool_call>\n~~~\n",
    f"Qwen writes `<tool_call>{CALL}</tool_call>`",
    f"It writes <tool_call>{CALL}</tool_call> and waits.",
    f"The format:\n<tool_call>\n{CALL}\n</tool_call>\nThe host parses it.",
    f"Send {CALL}",
    f"{CALL} is what I would send.",
    "<tool_call> is a tag.",
    "Its tag is <tool_call>.",
    "Its tag is <tool_call>",
    "Use <tool_call> JSON blocks",
    "<tool_call> 是一个标签。",
    '{"name": "Ada", "arguments": {"for": 1}}',
    '{"name": "menu", "description": "Lists food.", "parameters": {"properties": {}}}',
    '{"page": "menu"}',
    "book_table(seats=2) books a table.",
    "menu of the day:\ncake [1], tea 【热】 and a < b",
    "Models put it in <think>tags</think>, and so on.",
    "Two tags:\n<think> opens, and\n</think> closes.",
    "Tags\n1. <think> Opens a block, and is followed by the model's reasoning.",
    "Try this prompt:\n<thinking>\nSteps\n</thinking>",
    "It ends at </think> or so.",
    "Like so:\n```\n<think>hm</think>\n【1†source】\n```",
    "<cite>Emma</cite> has the <answer>42</answer>",
    "analysis shows: it is fine to cite",
    "menu() — shows the food.\nbook_table(seats=2) — books (for two)",
    'menu("tea") returns a list, which you can loop over (one by one)',
    '[{"name": "menu", "visits": 3}, {"name": "home", "visits": 9}]',
    "See https://example.com/?to=functions.html for more",
    "The closing tag is **</think>** and it ends the block.",
    "结束标签是</think>，之后是答案。",
    "| Tag | Use |\n|</think>| Closes |",
    '{"feedback": "Drop the x</think> tag"}',
    'menu day="Monday" is what I would look up',
]


def screened(text, cuts):
    screen = Screen(TOOLS)
    pieces = [text[a:b] for a, b in itertools.pairwise([0, *cuts, len(text)])]
    return "".join(map(screen.feed, pieces)), screen.finish(), screen.wrote_call


def every_way(text):
    ways = [[], range(1, len(text)), *([at] for at in range(1, len(text)))]
    return [screened(text, cuts) for cuts in ways]


@pytest.mark.parametrize("text", THOUGHTS + CITED)
def test_only_the_answer_is_ever_shown(text):
    for shown, final, _ in every_way(text):
        assert final == "Yes."
        assert final.startswith(shown)


@pytest.mark.parametrize("text", UNOPENED)
def test_reasoning_with_no_opening_is_void_once_it_closes(text):
    assert {final for _, final, _ in every_way(text)} == {"Yes."}


@pytest.mark.parametrize("lead", ["", "One moment.\n\n", "<think>hm</think>\n"])
@pytest.mark.parametrize("text", CALLS)
def test_a_written_call_is_never_shown(text, lead):
    said = "One moment." if "One" in lead else ""
    assert {(s.strip(), f, c) for s, f, c in every_way(lead + text)} == {(said, said, True)}


@pytest.mark.parametrize("code", [f"<tool_call>{CALL}", "menu()", '{"menu": {}}'])
def test_a_code_block_that_is_the_whole_answer_is_a_call(code):
    assert set(every_way(f"```\n{code}\n```\n")) == {("", "", True)}


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_that_quotes_markup_is_left_alone(text):
    assert {(final, wrote) for _, final, wrote in every_way(text)} == {(text, False)}


@pytest.mark.parametrize("lead", ["好的~~~\n", "Let me see: "])
def test_a_call_is_found_after_any_lead(lead):
    assert {(final, wrote) for _, final, wrote in every_way(lead + CALL)} == {(lead.strip(), True)}


def test_xml_in_an_answer_outlives_the_reasoning_before_it():
    text = "It sends <response><id>1</id></response>."
    assert {final for _, final, _ in every_way(f"<think>hm</think>{text}")} == {text}


def test_an_answer_about_a_tag_goes_on_streaming():
    text = "The <tool_call> tag wraps a request, which the host reads. "
    assert screened(text, range(1, len(text)))[0] == text


def test_ordinary_words_are_passed_on_at_once():
    screen, words = (
        Screen(TOOLS),
        ["Sure", ", ", "see ", "[this]", "(x) ", "or\n", "`code` ", "你好"],
    )
    assert [screen.feed(word) for word in words] == words


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from([*THOUGHTS, *UNOPENED, *CITED, *CALLS, *ANSWERS, *"\n `<"]), max_size=4
    ),
    st.integers(1, 9),
)
def test_where_the_stream_is_cut_makes_no_difference(parts, step):
    text = "".join(parts)
    assert screened(text, range(step, len(text), step))[1:] == screened(text, [])[1:]
