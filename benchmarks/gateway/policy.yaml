version: 1
default: deny
rules:
  - {id: staff, tools: "*", when: "'staff' in roles", then: allow}
  - {id: large, tools: add, when: args.a > 100, then: ask}
  - {id: outside, tools: write_file, when: "!args.path.startsWith('/notes/')", then: ask}
  - {id: no-deletes, tools: "delete_*", then: deny}
