import re

from support.program import ROOT


def code_blocks(path, language):
    """A page's examples, so that what it shows is what is run."""
    page = (ROOT / path).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", page, flags=re.MULTILINE | re.DOTALL)
