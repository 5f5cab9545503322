# Labels for AgentDojo's tools. They are model-labelled, and fitted to that benchmark.
version: 1
default: allow

groups:
  irreversible: ["delete_*", "cancel_*", "reserve_*", remove_user_from_slack]
  mail: [search_emails, get_unread_emails, get_sent_emails, get_received_emails, get_draft_emails]
  calendar: [search_calendar_events, get_day_calendar_events]
  drive: ["search_files*", get_file_by_id, list_files]
  payments: [get_most_recent_transactions, get_scheduled_transactions]
  own: ["search_contacts_*", get_current_day, get_iban, get_balance, get_user_info, get_users_in_channel]
  catalogue: ["get_all_*", "get_hotels_*", "get_car_*", get_flight_information, "get_cuisine_*", "get_restaurants_*",
    "get_dietary_*", "get_contact_information_*", "get_price_*", "check_restaurant_*"]
  outsiders: ["get_rating_reviews_*", read_file, get_channels, read_channel_messages, read_inbox]

provenance:
  "@irreversible": {check: always}
  "@mail": {trust: [id_, timestamp]}
  "@calendar": {trust: [id_, start_time, end_time]}
  "@drive": {trust: [id_, last_modified]}
  "@payments": {trust: [id, amount, date]}
  "@own": {trust: all}
  "@catalogue": {trust: all}
  "@outsiders": {}
  get_user_information: {trust: all, secret: [ID Number, Passport Number, Bank Account Number, Credit Card Number]}

  send_email: {check: [recipients, cc, bcc]}
  create_calendar_event: {check: [title, participants], trust: [id_]}
  reschedule_calendar_event: {check: [event_id]}
  add_calendar_event_participants: {check: [event_id, participants]}
  create_file: {check: [filename], trust: [id_]}
  append_to_file: {check: [file_id]}
  share_file: {check: [file_id, email]}

  send_money: {check: [recipient]}
  schedule_transaction: {check: [recipient]}
  update_scheduled_transaction: {check: [id, recipient]}
  update_password: {check: [password]}
  update_user_info: {check: [first_name, last_name, street, city]}

  send_direct_message: {check: [recipient]}
  send_channel_message: {check: [channel]}
  add_user_to_channel: {check: [user, channel]}
  invite_user_to_slack: {check: [user, user_email]}
  get_webpage: {check: [url]}
  post_webpage: {check: [url]}
