"""Pipelines, scopes, and the classes from which blocks of your own derive."""

from bifrost._block import Block, BlockView, block_view
from bifrost._drivers import BlockSequence
from bifrost._frames import FrameSpan
from bifrost._iteration import Gulp
from bifrost._pipeline import Pipeline, get_default_pipeline
from bifrost._python_blocks import MultiTransformBlock, SinkBlock, SourceBlock, TransformBlock
from bifrost._run import BlockError, PipelineInitError
from bifrost._scopes import BlockScope, block_scope

__all__ = [
    "Block",
    "BlockError",
    "BlockScope",
    "BlockSequence",
    "BlockView",
    "FrameSpan",
    "Gulp",
    "MultiTransformBlock",
    "Pipeline",
    "PipelineInitError",
    "SinkBlock",
    "SourceBlock",
    "TransformBlock",
    "block_scope",
    "block_view",
    "get_default_pipeline",
]
