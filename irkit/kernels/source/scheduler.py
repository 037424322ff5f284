"""Walks a table of steps on one thread or on many, with no Python between them.

No thread ever waits for another to arrive: each takes its own share of a step's tasks, then whatever is left of the
others'. So a helper that is late, asleep or lost in a fork costs only time.

Python sees Ctrl-C only between calls, so a long job runs in slices. When its time is up, each thread finishes its
task and leaves. No thread is then at work, so the caller may go on with the job or drop it.
"""

from irkit.kernels.records import COUNTER_GAP, GENERATION, HELPING, OPEN_JOB, STOPPING, Job
from irkit.kernels.source.building import inline
from irkit.kernels.source.system import (
    address_of,
    call_c,
    call_kernel,
    fetch_and_add,
    flush_denormals,
    nanoseconds,
    pause,
    read,
    record_at,
    restore_float_mode,
    write,
)

_WORD = 8
_PATIENCE = 2_000
"""Turns of waiting before a thread offers its core to others."""
_WAKEFULNESS = 20_000
"""Turns, about half a millisecond in all, for which a helper awaits the next job before it goes to sleep."""
_SLICE_NANOSECONDS = 250_000_000
_SLICE_START = 1
"""A word among the counters, after the count of finished tasks."""


@inline
def _wait(job: Job, turn: int) -> int:
    pause()
    if turn > _PATIENCE and turn & 63 == 0 and job.give_way:
        call_c(job.give_way)
    return turn + 1


@inline
def _has_time(job: Job) -> bool:
    if job.clock == 0:
        return True
    return 0 <= nanoseconds(job.clock) - read(job.counters, _SLICE_START) < _SLICE_NANOSECONDS


@inline
def _walk(job: Job, thread: int) -> None:
    mode = flush_denormals()
    threads, bases = job.threads, job.bases + thread * job.base_count * _WORD
    pitch, due = job.step_count + COUNTER_GAP, 0
    for index in range(job.step_count):
        table, tasks, words = read(job.steps, 3 * index), read(job.steps, 3 * index + 1), read(job.steps, 3 * index + 2)
        done = 0
        for other in range(threads):
            owner = thread + other if thread + other < threads else thread + other - threads
            first, end = (tasks * owner + threads - 1) // threads, (tasks * (owner + 1) + threads - 1) // threads
            counter = COUNTER_GAP + owner * pitch + index
            while first + read(job.counters, counter) < end and _has_time(job):
                task = first + fetch_and_add(job.counters, counter, 1)
                if task < end:
                    call, last = table + task * words * _WORD, table + (task + 1) * words * _WORD
                    while call < last:
                        call_kernel(read(call, 0), call + 2 * _WORD, bases)
                        call += read(call, 1) * _WORD
                    done += 1
        if done:
            fetch_and_add(job.counters, 0, done)
        due, turn = due + tasks, 0
        while read(job.counters, 0) < due and _has_time(job):
            turn = _wait(job, turn)
        if read(job.counters, 0) < due:
            break
    restore_float_mode(mode)


def run_job(call: Job) -> None:
    mailbox = call.mailbox
    if call.thread == 0:
        if call.clock:
            write(call.counters, _SLICE_START, nanoseconds(call.clock))
        else:
            for counter in range(COUNTER_GAP + call.threads * (call.step_count + COUNTER_GAP)):
                write(call.counters, counter, 0)
        fetch_and_add(mailbox, GENERATION, 1)
        fetch_and_add(mailbox, OPEN_JOB, address_of(call))
        _walk(call, 0)
        fetch_and_add(mailbox, OPEN_JOB, -address_of(call))
        turn = 0
        while read(mailbox, HELPING):  # the job's memory must outlive its last reader
            turn = _wait(call, turn)
        return

    served = turn = 0
    while turn < _WAKEFULNESS and not read(mailbox, STOPPING):
        turn = _wait(call, turn)
        if read(mailbox, OPEN_JOB) and read(mailbox, GENERATION) != served:
            fetch_and_add(mailbox, HELPING, 1)
            address = read(mailbox, OPEN_JOB)
            if address:
                served, job = read(mailbox, GENERATION), record_at(call, address)
                if call.thread < job.threads:
                    _walk(job, call.thread)
                    turn = 0
            fetch_and_add(mailbox, HELPING, -1)
