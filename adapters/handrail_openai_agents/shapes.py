"""What the model sees of the SDK's content types. The walk over values loads this module when it meets one."""

from agents import ToolOutputFileContent, ToolOutputImage, ToolOutputText

from handrail.adapter import register_shape

register_shape(ToolOutputText, text='text')
register_shape(ToolOutputImage)
register_shape(ToolOutputFileContent)
