"""The buttons above the list of participants: rescoring, and managing the progress list."""

from fastapi import APIRouter

from symptrace.study.pending_imports import dismiss_interrupted_imports
from symptrace.web.dependencies import AppStateDep

router = APIRouter()


@router.post("/rescore")
def start_rescoring(state: AppStateDep) -> dict[str, str]:
    state.job_queue.submit_rescoring()
    return {}


@router.post("/jobs/cancel")
def cancel_queued_jobs(state: AppStateDep) -> dict[str, str]:
    state.job_queue.cancel_queued_jobs()
    return {}


@router.post("/jobs/clear")
def remove_finished_jobs(state: AppStateDep) -> dict[str, str]:
    state.job_queue.remove_finished_jobs()
    return {}


@router.post("/interrupted-imports/dismiss")
def dismiss_interruption(state: AppStateDep) -> dict[str, str]:
    dismiss_interrupted_imports(state.study)
    return {}
