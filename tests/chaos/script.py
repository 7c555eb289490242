"""The model's part. People's messages carry marks, such as `m12`, and its answers quote them."""

import re

from proteus_bot.testing import calls

MARK = re.compile(r"\bm\d+\b")


def answer(request):
    *_, asked = (message for message in request.messages if message.role == "user")
    said = "\n".join(line for line in asked.text.splitlines() if not line.startswith("["))
    results = request.messages[-1].results
    wanted = re.findall(r"(refund|find) (m\d+)", said)
    if wanted and not results:
        return [calls(tool, mark=mark) for tool, mark in wanted]
    outcomes = (result.text for result in results)
    return " ".join(["This is the answer to", *MARK.findall(said), *outcomes])
