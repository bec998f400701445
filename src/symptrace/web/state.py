"""The state that all requests share."""

from fastapi.responses import HTMLResponse

from symptrace.detection.model import Model
from symptrace.study.database import Study
from symptrace.study.participants import list_participant_names
from symptrace.web.drafts import DraftStore
from symptrace.web.jobs import JobQueue
from symptrace.web.model_cache import ModelResultCache
from symptrace.web.rendering import render_html


class AppState:
    """The open study, the optional model, and the background work on them."""

    def __init__(self, study: Study, model: Model | None = None, *, is_demo: bool = False) -> None:
        self.study = study
        self.model = model
        self.is_demo = is_demo
        self.job_queue = JobQueue(study)
        self.drafts = DraftStore(study, self.job_queue)
        self.model_cache = ModelResultCache(study)

    def render_page(self, template_name: str, status_code: int = 200, /, **context: object) -> HTMLResponse:
        """Render a template that extends `layout.html`, which needs this state."""
        return HTMLResponse(render_html(template_name, state=self, **context), status_code)

    def evict_withdrawn_participants(self) -> None:
        """Drop the drafts, jobs and model results of withdrawn participants. Another process can withdraw one."""
        if not self.drafts and not self.job_queue and not self.model_cache:
            return
        with self.study.read_transaction() as db:
            participant_ids = set(list_participant_names(db))
            self.job_queue.retain_participants(participant_ids)
            self.model_cache.retain_participants(participant_ids)
        self.drafts.retain_participants(participant_ids)

    def close(self) -> None:
        self.drafts.close()
        self.job_queue.close()
        self.model_cache.close()
