"""English words that say nothing of what a question is about, with the pieces that apostrophes leave."""

_WORDS = """
a an the this that these those some any each every all both either neither no such other another
i me my mine myself we us our ours you your yours he him his she her hers it its itself they them their theirs
who whom whose which what when where why how there here
am is are was were be been being do does did doing have has had having
can cannot could may might must shall should will would
about above after against among at before below between by during for from in into of off on onto out over through to
toward towards under until up upon with within without
and or nor but so yet if then than as because while whether not very too also just
s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn couldn shouldn wouldn
"""

SMALL_WORDS = frozenset(_WORDS.split())
