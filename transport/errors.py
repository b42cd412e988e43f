"""JSON-RPC error objects, as an exception that either side may raise."""

from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REQUEST_CANCELLED = -32800


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = " ".join(message.splitlines())
        self.data = data

    @classmethod
    def from_wire(cls, error: object) -> "RpcError":
        fields = error if isinstance(error, dict) else {}
        code = fields.get("code")
        message = str(fields.get("message", "malformed response"))
        return cls(code if isinstance(code, int) else INTERNAL_ERROR, message, fields.get("data"))

    def to_wire(self) -> dict[str, Any]:
        data = {} if self.data is None else {"data": self.data}
        return {"code": self.code, "message": self.message, **data}
