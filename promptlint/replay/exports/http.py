"""HAR files and VCR cassettes: whole HTTP exchanges, of which only some go to a model."""

import base64
import zlib
from contextlib import suppress
from email.utils import parsedate_to_datetime

from promptlint.replay.fields import Body, as_object, first, nested, objects_in
from promptlint.replay.problems import BadRequest, Unjudgeable, cut_short
from promptlint.replay.records import is_sent_to_a_model, names_a_models_endpoint
from promptlint.replay.usage import usage_in

_MAX_REPLY_BYTES = 16 * 2**20


def is_har_entry(entry: Body) -> bool:
    return "startedDateTime" in entry and "request" in entry


def har_line(entry: Body) -> Body | None:
    request, reply = as_object(entry["request"]), nested(entry, "response.content.text")
    if nested(entry, "response.content.encoding") == "base64" and isinstance(reply, str):
        with suppress(ValueError):
            reply = base64.b64decode(reply)
    headers = {str(each.get("name")): each.get("value") for each in objects_in(request.get("headers"))}
    line = {"at": entry["startedDateTime"], "headers": headers, "status": nested(entry, "response.status")}
    return _line(line, request.get("method"), request.get("url"), nested(request, "postData.text"), reply)


def is_interaction(entry: Body) -> bool:
    return isinstance(request := entry.get("request"), dict) and "uri" in request and "method" in request


def cassette_line(entry: Body) -> Body | None:
    request, response = as_object(entry["request"]), as_object(entry.get("response"))
    line = {"headers": _headers(request), "status": first(response, "status.code", "status_code")}
    with suppress(ValueError, OverflowError):  # a cassette keeps no time but the server's
        line["at"] = parsedate_to_datetime(_headers(response).get("date", "")).isoformat()
    body = first(request, "body.string", "body")
    return _line(line, request["method"], request["uri"], body, first(response, "body.string", "content"))


def _headers(message: Body) -> dict[str, str]:
    """A cassette has a list of values for each."""
    values = {str(name).lower(): value for name, value in as_object(message.get("headers")).items()}
    firsts = {name: value[0] if isinstance(value, list) and value else value for name, value in values.items()}
    return {name: value for name, value in firsts.items() if isinstance(value, str)}


def _line(line: Body, method: object, url: object, body: object, reply: object) -> Body | None:
    if not isinstance(method, str) or method.upper() != "POST" or not isinstance(url, str):
        return None
    content = as_object(body) if isinstance(body, str | bytes) else {}
    if not content and names_a_models_endpoint(url):
        if not body:
            raise Unjudgeable("the request's body was not saved; record it again with bodies")
        if isinstance(body, str) and body.startswith("{"):
            raise cut_short("a limit on the size of saved bodies")
        raise BadRequest("the request's body is not a string of JSON")
    line |= {"url": url, "body": content, "usage": usage_in(_bytes(reply))}
    return line if is_sent_to_a_model(line) else None


def _bytes(reply: object) -> bytes:
    if isinstance(reply, bytes):
        with suppress(zlib.error):
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(reply, _MAX_REPLY_BYTES)
        return reply
    return reply.encode(errors="replace") if isinstance(reply, str) else b""
