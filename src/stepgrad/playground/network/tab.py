"""The Network tab's handler."""

from stepgrad.autograd.teaching.walkthrough import explain
from stepgrad.playground import walks
from stepgrad.playground.answers import described
from stepgrad.playground.network.code import program
from stepgrad.playground.network.measures import measured
from stepgrad.playground.network.run import MAX_STEPS, Run
from stepgrad.playground.requests import Reply, Request


def trained(request: Request) -> Reply:
    """The network after up to "train" more steps: as many as a short slice of time allows.

    "stopped" is the page's phrase for why it should ask for no more.
    """
    run = Run(request)
    if "save" in request.fields:
        return _walked(run, request)
    summed, stopped = run.train(request.whole("train", 0, 0, MAX_STEPS))
    reply = measured(run, summed)
    curve = [*zip(range(0, run.steps, run.stride), run.losses, strict=True)]
    reply |= {"state": run.state(), "stopped": stopped, "steps": run.steps}
    reply["losses"] = [*curve, (run.steps, reply["loss"])]
    if request.choice("view", ("train", "walk")) == "walk":
        try:
            reply |= _walked(run, request)
        except (ValueError, ArithmeticError) as error:
            reply["error"] = described(error, request.lang)
    return reply


def _walked(run: Run, request: Request) -> Reply:
    sample = request.whole("sample", 1, 1, len(run.samples)) - 1
    detail = request.choice("detail", ("neuron", "layer"))
    walk = explain(run.sample_loss(sample), request.lang, detail)
    if "save" in request.fields:
        return walks.saved(walk, request, "network", program(run, sample, detail, request.lang))
    turn = next(at for at, step in enumerate(walk.steps) if step.phase == "backward")
    return {"walk": walks.shown(walk, request), "firstBackward": turn}
