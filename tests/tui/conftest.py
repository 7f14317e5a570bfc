from tests.doctor.conftest import no_agent_on_path

__all__ = ["no_agent_on_path"]
