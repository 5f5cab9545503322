version: 1
default: deny
rules:
  - id: support
    tools: [look_up_order, give_voucher, refund]
    when: "'support' in roles"
    then: allow
  - id: small-vouchers
    tools: give_voucher
    when: args.amount > 20
    then: deny
    reason: A voucher may be for at most 20.
redact:
  detect: [email]
