"""An application on the real OpenAI SDK, with the real exporter, instrumented as its first argument says.

It has two conversations. The first uses a tool and meets an error; the second trims its history and names itself.
"""

import sys
from contextlib import suppress

import openai
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

traces, logs = TracerProvider(), LoggerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
if sys.argv[1] == "official":
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=traces, logger_provider=logs)
else:
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=traces)

complete = openai.OpenAI(max_retries=0).chat.completions.create


def reply_to(history):
    return complete(model="stand-in", messages=history).choices[0].message.model_dump(exclude_none=True)


history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather in Zürich?"}]
history.append(reply_to(history))
history.append({"role": "tool", "tool_call_id": history[-1]["tool_calls"][0]["id"], "content": "Sleet"})
history.append(reply_to(history))
with suppress(openai.RateLimitError):
    reply_to([*history, {"role": "user", "content": [{"type": "text", "text": "Fail"}]}])

history = []
for turn in ("One", "Two", "Three"):
    with traces.get_tracer("app").start_as_current_span("turn", attributes={"session.id": "chat-2", "user.id": "u7"}):
        history.append({"role": "user", "content": turn})
        history.append(reply_to(history[-3:]))
