from langchain_core.language_models.fake_chat_models import ParrotFakeChatModel
from langchain_core.messages import AIMessage

from handrail_langchain import create_agent
from tests.installation.jobs import POLICY, PROMPT, REDACTED


class Echo(ParrotFakeChatModel):
    def _generate(self, messages, *rest, **options):
        return super()._generate([AIMessage(messages[0].text)])


assert create_agent(Echo(), policy=POLICY).invoke({'messages': [PROMPT]})['messages'][-1].text == REDACTED
