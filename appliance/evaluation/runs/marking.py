"""A run's open answers, put to its judge. This happens apart from playing, so no episode is played again for a mark."""

from collections.abc import Sequence
from dataclasses import replace

from appliance.errors import InputError
from appliance.evaluation.episode import Episode
from appliance.evaluation.runs.record import Record
from appliance.evaluation.scoring.judging import Judge
from appliance.evaluation.setup import JudgeChoice


class Marker:
    def __init__(self, choice: JudgeChoice, episodes: Sequence[Episode]) -> None:
        is_needed = any(episode.question and not episode.question.options for episode in episodes)
        if choice != JudgeChoice() and not is_needed:
            raise InputError("A judge has no effect, since every question has choices.", remedy="Leave out --judge.")
        self._judge = Judge(choice) if is_needed else None

    def marked(self, record: Record) -> Record:
        """The same record, unless it lacks a mark of this judge's."""
        judge, question, attempt, score = self._judge, record.episode.question, record.attempt, record.score
        if not (judge and question and attempt and attempt.answer and score) or question.options or attempt.failure:
            return record
        if record.mark and record.mark.value and record.mark.judge == judge.name:
            return record
        given = {each.judge: each for each in (*record.other_marks, record.mark) if each and each.value}
        mark = given.pop(judge.name, None) or judge.mark(question, attempt.answer)
        score = replace(score, llm_match=mark.llm_match)
        return record.model_copy(update={"mark": mark, "other_marks": tuple(given.values()), "score": score})

    def close(self) -> None:
        if self._judge:
            self._judge.close()
