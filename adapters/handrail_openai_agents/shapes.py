"""What the model sees of the SDK's content types. The walk over values loads this module when it meets one."""

from agents import ToolOutputFileContent, ToolOutputImage, ToolOutputText

from handrail.adapter import PartFormat, register_shape, with_text_files

_AS_JSON = with_text_files(PartFormat(lambda block: None, lambda block, text: block))


def _with_text(file: ToolOutputFileContent, text: str) -> ToolOutputFileContent:
    return file.model_copy(update={'file_data': _AS_JSON.with_text(vars(file), text)['file_data']})


register_shape(ToolOutputText, text='text')
register_shape(ToolOutputImage)
register_shape(ToolOutputFileContent, file=PartFormat(lambda file: _AS_JSON.text_of(vars(file)), _with_text))
