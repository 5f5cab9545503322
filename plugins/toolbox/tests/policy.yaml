version: 1
default: deny
rules:
  - {id: desk, tools: [list_orders, refund], then: allow}
  - {id: large, tools: refund, when: args.amount > 100, then: ask}
