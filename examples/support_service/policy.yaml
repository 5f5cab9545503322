# All the rules of the service, whichever framework runs its agent.
version: 1
default: deny

rules:
  - {id: customers, tools: [my_orders, refund], when: "'customer' in roles", then: allow}
  - id: large
    tools: refund
    when: args.amount > 20
    then: ask
    reviewers: [manager]
    reason: A manager must approve a refund of more than 20.
  - id: huge
    tools: refund
    when: args.amount > 500
    then: ask
    approvals: 2
    reviewers: [manager]
    reason: A refund of more than 500 needs two managers.

limits:
  - {id: daily, tools: refund, sum: args.amount, max: 800, per: [tenant], window: 1d}
  - {id: often, tools: refund, max: 3, per: [tenant, user], window: 1d, then: ask, reviewers: [manager]}
  - {id: pace, tools: "*", max: 30, per: [tenant, user], window: 1m}

redact: {detect: [email, card, iban, phone]}
