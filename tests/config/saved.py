"""One queue file, as people save it. It caps root.a and root.b at two cores each."""

CLEAN = """\
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: a
            resources: {max: {cpu: 2}}
          - name: b
            resources: {max: {cpu: 2}}
"""
ANCHORED = CLEAN.replace("- name: a\n", "- &first\n            name: a\n").replace(
    "- name: b\n            resources: {max: {cpu: 2}}", "- <<: *first\n            name: b"
)
COMMENT = "# \xc9quipe de donn\xe9es\xa0: \u65e5\u672c\u8a9e \U0001f680\n"
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n"),
    "mark": "\ufeff" + CLEAN,
    "dashes": f"---\n{CLEAN}...\n",
    "anchors": ANCHORED,
    "accents": COMMENT + CLEAN.replace("name: a", f"name: a {COMMENT.strip()}"),
    "all": f"\ufeff---\n{COMMENT}{ANCHORED}".replace("\n", "\r\n").rstrip(),
}
