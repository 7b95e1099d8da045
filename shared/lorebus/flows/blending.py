"""Make one answer of what the repository, the user and the session each had for a request."""

from lorebus.flows.recalling import DEFAULT_LIMIT, Request, tokens_of
from lorebus.results import Memory, Recalled


def blended(answers: list[Recalled], notes: list[Memory], request: Request) -> Recalled:
    """Preferences head a briefing, beyond its limit. Elsewhere they rank like any memory."""
    if len(answers) == 1 and not notes:
        return answers[0]
    groups = [group for answer in answers for group in _served_together(answer.memories)]
    limit, tokens = request.limit or DEFAULT_LIMIT, request.tokens
    if request.is_briefing:
        groups.sort(key=lambda group: group[0].scope != "user")
        limit *= len(answers)
    else:
        groups.sort(key=lambda group: -(e.score if (e := group[0].explanation) else 0))
    # The session's own notes lead, but leave room for what was checked.
    leading = (limit + 1) // 2
    groups = [*([n] for n in notes[:leading]), *groups, *([n] for n in notes[leading:])]
    served: list[Memory] = []
    for group in groups:
        cost = sum(map(tokens_of, group))
        if cost <= tokens and (not served or len(served) + len(group) <= limit):
            served, tokens = served + group, tokens - cost
    return Recalled(
        memories=served,
        needs_review=[memory for answer in answers for memory in answer.needs_review],
        left_out=sum(map(len, groups)) - len(served) + sum(each.left_out for each in answers),
        unexamined=sum(each.unexamined for each in answers),
        notice=next(filter(None, (each.notice for each in answers)), None),
        team=answers[0].team if answers else None,
    )


def _served_together(memories: list[Memory]) -> list[list[Memory]]:
    """One with no explanation did not match: it is the other side of a conflict."""
    groups: list[list[Memory]] = []
    for memory in memories:
        if memory.explanation or not groups:
            groups.append([])
        groups[-1].append(memory)
    return groups
