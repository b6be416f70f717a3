"""Makes a suggested change as a person would, on a queue file, a pod or the nodes."""

from copy import deepcopy

QUEUE_LABEL = "yunikorn.apache.org/queue"
OF_QUEUE_FILE = ("queue-limit", "user-limit", "group-limit", "add-queue", "admit")
OF_POD = ("request", "tolerate", "drop-selector", "drop-rule", "use-queue")


def quantities(amounts):
    return {name: f"{n}m" if name == "cpu" else str(n) for name, n in amounts.items()}


def _queue(file, path):
    queue = file["partitions"][0]
    for name in path.split("."):
        children = queue.setdefault("queues", [])
        if all(each["name"] != name for each in children):
            children.append({"name": name})
        queue = next(each for each in children if each["name"] == name)
    return queue


def _limit(queue, field, name):
    limits = queue["limits"]
    if all(name not in each.get(field, ()) for each in limits):
        wildcard = next(each for each in limits if each.get(field) == ["*"])
        limits.insert(0, deepcopy(wildcard) | {field: [name]})
    return next(each for each in limits if name in each.get(field, ()))


def edit_queue_file(file, change):
    queue, amounts = _queue(file, change["target"]), dict(change.get("amounts", {}))
    if change["kind"] in ("add-queue", "admit"):
        if "key" in change:
            queue["submitacl"] = f"{change['key']},{queue.get('submitacl', '')}"
        return
    if change["kind"] == "queue-limit":
        holder, sizes = queue, queue.get("resources", {}).get("max")
    else:
        holder = _limit(queue, change["kind"].replace("-limit", "s"), change["key"])
        sizes = holder.get("maxresources")
    if "maxapplications" in amounts:
        holder["maxapplications"] = amounts.pop("maxapplications")
    for name, text in quantities(amounts).items():
        sizes["vcore" if name == "cpu" else name] = text


def edit_pod(pod, change):
    spec, key = pod["spec"], change.get("key")
    match change["kind"]:
        case "request":
            spec["containers"][0]["resources"]["requests"] |= quantities(change["amounts"])
        case "tolerate":
            toleration = {"key": key, "value": change.get("value", ""), "effect": "NoSchedule"}
            spec.setdefault("tolerations", []).append(toleration)
        case "drop-selector":
            del spec["nodeSelector"][key]
        case "use-queue":
            pod["metadata"]["labels"][QUEUE_LABEL] = change["target"]
        case "drop-rule" if key.startswith("affinity."):
            del spec["affinity"][key.partition(".")[2]]
        case "drop-rule" if key.endswith("hostPort"):
            del spec["containers"][0]["ports"]
        case "drop-rule":
            del spec[key]


def new_nodes(model, pod, change):
    """`model` is the node that the change names, if it names one."""
    labels = model["metadata"]["labels"] if model else pod["spec"].get("nodeSelector", {})
    return [
        {
            "metadata": {"name": name, "labels": labels | {"kubernetes.io/hostname": name}},
            "spec": model.get("spec", {}) if model else {},
            "status": {"allocatable": quantities(change["amounts"])},
        }
        for name in (f"new-{number}" for number in range(change["count"]))
    ]
