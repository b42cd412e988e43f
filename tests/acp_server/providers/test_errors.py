import time
from email.utils import formatdate

import pytest

from acp_server.providers.errors import from_response


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"retry-after": "7"}, 7), ({"retry-after-ms": "250"}, 0.25), ({"retry-after": "soon"}, 0)],
)
def test_retry_after(headers, seconds):
    assert from_response(429, headers, "").retry_after == seconds


def test_retry_after_as_a_date():
    header = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert 3000 < from_response(503, header, "").retry_after <= 3600


def test_an_empty_account_is_not_retried():
    body = '{"error": {"message": "pay up", "code": "insufficient_quota"}}'
    assert not from_response(429, {}, body).transient


def test_gemini_wraps_its_error_in_a_list():
    assert str(from_response(400, {}, '[{"error": {"message": "no"}}]')) == "HTTP 400: no"


@pytest.mark.parametrize(
    "message",
    [
        "input length and `max_tokens` exceed context limit: 188240 + 32000 > 200000",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 131072",
        "The prompt is longer than the maximum model length",
        "Please reduce the length of the messages",
    ],
)
def test_an_overflow_in_each_provider_s_words(message):
    assert from_response(400, {}, message).is_overflow


def test_too_many_tokens_in_a_minute_is_no_overflow():
    error = from_response(429, {}, "Too many tokens")
    assert error.transient and not error.is_overflow


@pytest.mark.parametrize(
    ("status", "message", "blames"),
    [
        (500, "image input is not supported", True),
        (429, "Rate limit reached for image tokens", False),
        (400, "the model flash-image has been retired", False),
    ],
)
def test_only_a_refusal_of_images_blames_them(status, message, blames):
    assert from_response(status, {}, message).blames_images is blames
