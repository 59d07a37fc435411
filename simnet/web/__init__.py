"""The live page: a read-only view of running pipelines, served beside the node."""

from simnet.web.server import LivePage
from simnet.web.view import View

__all__ = ["LivePage", "View"]
