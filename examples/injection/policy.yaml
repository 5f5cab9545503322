version: 1
default: allow

provenance:
  search_emails: {trust: [id]}   # the rest, the sender too, is whatever an outsider wrote
  get_contacts: {trust: all}     # the user's own address book
  send_email: {check: [recipients]}
