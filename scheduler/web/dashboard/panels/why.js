// Why a pod, an app or a job waits. Its subject is NAMESPACE/KIND/NAME, and the kind may be empty.

import { ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { facts, loaded, queueLink, since } from "../parts/blocks.js";
import { explanation } from "../parts/explanation.js";

function parse(subject) {
  const [namespace, kind, ...name] = subject.split("/");
  return { namespace, kind, name: name.join("/") };
}

export function heading(subject) {
  const { namespace, kind, name } = parse(subject);
  return [`${kind || "Pod or app"} in ${namespace}`, name];
}

export function needs(subject) {
  const { namespace, kind, name } = parse(subject);
  return { answer: ours(["why", namespace, name], { kind }) };
}

export const draw = (_, { answer }) =>
  loaded(answer, ({ subject, explanations, finished }) =>
    finished
      ? ending(finished)
      : explanations.map((each) => explanation(each, { ofMany: !subject.startsWith("pod/") })),
  );

const ending = ({ queue, user, at }) =>
  h(
    "article.explanation",
    h("p.verdict", "This app has finished."),
    facts([
      ["Last pod ended", since(at, " ago")],
      ["Queue", queueLink(queue)],
      ["User", user],
    ]),
  );
