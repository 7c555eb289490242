"""Everything that the bot itself says to people, in one place so that it can be translated."""

from dataclasses import dataclass, fields
from string import Formatter

from proteus_bot.errors import ConfigError


@dataclass(frozen=True)
class Texts:
    """Replace any of them: `Bot(texts=Texts(stopped="Angehalten."))`. All are plain text."""

    # Commands
    start: str = "Hello! Write to me, or send /help to see what I can do."
    help: str = "Write to me and I will answer. Commands:"
    about_help: str = "Show the commands"
    about_new: str = "Start a fresh conversation"
    about_stop: str = "Stop the answer under way"
    about_usage: str = "Show today's use of the model"
    about_forget: str = "Erase everything kept about this chat"
    about_memory: str = "See and delete what I remember"
    about_goals: str = "List and cancel goals"
    about_allow: str = "Let in a user by id, or this group"
    about_remove: str = "Remove a user by id, or this group"
    about_invite: str = "Make a single-use invite link"
    new_conversation: str = "Started a fresh conversation."
    nothing_to_stop: str = "Nothing is under way."
    not_yours_to_stop: str = "What is under way is for someone else, so you cannot stop it."
    forgotten: str = "Everything I kept about this chat is erased."
    forgotten_but_audit: str = (
        "Everything I kept about this chat is erased, except the record of actions taken for it."
    )
    forgotten_in_part: str = (
        "This chat's history is erased, but not all other data yet. The owner has been told."
    )
    private_only: str = "That works only in a private chat with me."
    usage: str = "Today: {input} tokens in ({cached}% from cache) and {output} out."
    usage_cost: str = "Cost: {cost}"
    usage_limit: str = "Daily limit: {limit} tokens."
    usage_overall: str = "The whole bot:"
    no_memories: str = "I remember nothing here."
    memories: str = "What I remember here. Delete with /memory delete ID, or /memory delete all."
    memory_deleted: str = "Deleted."
    not_your_memory: str = "Only an admin can delete what someone else had me remember."
    no_such_memory: str = "There is no such memory. Send /memory for the list."

    # Access
    stranger: str = "This bot is private. Your id is {id}."
    claimed: str = "You now own this bot. Write to me, or send /help."
    invited: str = "Welcome! Write to me, or send /help."
    owners_only: str = "Only an owner of this bot can do that."
    which_id: str = "Give a user's id, or send this in a group to mean the group."
    allowed: str = "{id} is let in."
    removed: str = "{id} is removed."
    last_owner: str = "{id} is the only owner, and cannot be removed."
    allowed_by_settings: str = "{id} is let in by the bot's settings. Change it there."
    invite: str = "This link lets one person in, for a week: {link}"

    # A turn that ends badly
    failed: str = "Sorry, I could not answer that. Please try again."
    unfinished: str = "Sorry, I could not finish that."
    calls_done: str = "This was done, so do not ask for it again: {tools}."
    calls_unknown: str = "This was cut off, and may or may not have been done: {tools}."
    delayed: str = "I cannot answer right now. I have your message, and will answer when I can."
    set_aside: str = "Sorry, I could not handle your message, and have set it aside."
    unreadable: str = (
        "I cannot read this conversation any more, and have set that aside. Send /new to go on."
    )
    interrupted: str = "That was interrupted, and may or may not have been done."
    payment_delayed: str = "I have your payment, and will finish shortly. Do not pay again."
    payment_unhandled: str = (
        "Your payment has gone through, but I could not finish what it is for. Do not pay again. "
        "It is kept for the bot's owner to look into."
    )
    refund_unhandled: str = (
        "Your payment has been refunded, but I could not record that. "
        "It is kept for the bot's owner to look into."
    )
    stopped: str = "Stopped."
    iteration_limit: str = "I stopped after {limit} steps without finishing. Ask me to go on."
    model_slipped: str = "The model did not give a usable answer. Please try again or rephrase."
    kept_failing: str = "I stopped, because the same step kept failing."
    truncated: str = "(The answer reached its length limit.)"
    refused: str = "The model declined to answer that."
    too_large: str = "That is more than I can read at once. Please send a shorter part."
    too_fast: str = "You are writing faster than I may answer. Give me a minute."
    mailbox_full: str = "Too many of your messages are waiting, so I skipped the newest."
    user_budget_spent: str = "You have reached today's limit. It resets at 00:00 UTC."
    bot_budget_spent: str = "This bot has reached today's limit. It resets at 00:00 UTC."

    # For the owners
    key_rejected: str = "⚠️ The model's host has rejected the bot's key, so nobody gets an answer."
    credit_spent: str = "⚠️ The model's account is out of credit. Messages wait for up to an hour."
    card_undelivered: str = (
        "⚠️ A call to {tool} was denied, as its card could not be sent to {chats}."
    )
    tool_refused: str = (
        "⚠️ The model's host refuses the tool {tool}, so the bot goes on without it. "
        "The log and `proteus-bot doctor` say why."
    )
    payment_set_aside: str = (
        "⚠️ A payment or refund of user {user} could not be handled. It is set aside as {item}."
    )
    cap_near: str = "⚠️ The bot has used {percent}% of its limit for today."
    erasure_failed: str = "⚠️ The on_forget hook failed for {chat}. Its call is set aside."

    # Files
    file_too_large: str = "{name} is larger than the {megabytes} MB that I can take."
    files_too_large: str = (
        "I can read {megabytes} MB of files at once, so I have left some out. Send those again."
    )
    file_unavailable: str = "I could not download {name}. Please send it again."
    file_unreadable: str = (
        "I cannot read {name}, as it is no picture, document, spreadsheet or text that I know."
    )
    file_broken: str = "I cannot read {name}, as it is damaged. Save it again, and send that."
    file_locked: str = "I cannot read {name}, as it is locked. Send a copy with no password."
    file_empty: str = "I found nothing to read in {name}."
    file_too_long: str = "{name} holds more than I can read. Please send a part of it."
    file_not_now: str = "I could not read {name} just now. Please send it again."
    file_too_slow: str = "{name} took too long to read. Please send a part of it."
    no_transcription: str = "I cannot listen to audio here. Please write instead."
    transcription_failed: str = "I could not make out {name}. Please try again, or write."
    media_refused: str = "(The model cannot read the attached file, so I answered without it.)"

    # Answers to questions
    yes_button: str = "Yes"
    no_button: str = "No"
    skip_button: str = "Skip"
    answer_text: str = "Please answer in writing."
    answer_choice: str = "Please pick one of the options."
    answer_yes_or_no: str = "Please answer yes or no."
    answer_ambiguous: str = "That could be {first} or {second}. Please write the one you mean."
    answer_number: str = "Please write just a number, such as 1250 or 12.50."
    answer_whole_number: str = "Please write a whole number in digits only, such as 1250."
    answer_currency: str = "Please give the amount in the currency asked for, as a plain number."
    answer_date: str = "Please write a date, such as {example}."
    answer_no_such_date: str = "The calendar has no such day."
    answer_time: str = "Please write a time, such as 09:30 or 19:30."
    answer_datetime: str = "Please write a date and a time, such as {example}."
    answer_no_such_time: str = "The clocks skip that time on that day."
    answer_file: str = "Please send a photo or a file."
    answer_contact: str = "Please share a contact."
    answer_location: str = "Please share a location."
    answer_link: str = "Please write a whole link, such as https://example.com."
    answer_invalid: str = "That does not look right. Please check it."
    answer_above: str = "It must be more than {limit}."
    answer_at_least: str = "It must be at least {limit}."
    answer_below: str = "It must be less than {limit}."
    answer_at_most: str = "It must be at most {limit}."
    answer_after: str = "It must be after {limit}."
    answer_earliest: str = "It must be {limit} or later."
    answer_before: str = "It must be before {limit}."
    answer_latest: str = "It must be {limit} or earlier."
    answer_future: str = "It must be in the future."
    answer_past: str = "It must be in the past."
    answer_multiple: str = "It must be a multiple of {limit}."
    answer_places: str = "That has too many decimal places. The most is {limit}."
    answer_digits: str = "That has too many digits. The most is {limit}."
    answer_too_short: str = "That is too short. Please write at least {limit} characters."
    answer_too_long: str = "That is too long. Please write at most {limit} characters."
    answer_too_few: str = "Please send at least {limit} at once."
    answer_too_many: str = "Please send no more than {limit}."
    form_which: str = "Which answer do you want to change?"
    form_optional: str = "{part}: do you want to fill this in?"

    # Knowledge
    sources: str = "Sources:"
    source_page: str = "{file}, page {page}"

    # Reminders and goals
    reminder: str = "⏰ {text}"
    group_reminder: str = "⏰ {name}: {text}"
    late: str = "(Late: this was due {time}.)"
    goals: str = "Unfinished goals. Cancel one with /goals cancel ID."
    no_goals: str = "No goal is under way here."
    no_such_goal: str = "No such goal is under way. Send /goals for the list."
    goal_working: str = "{id}: {title}"
    goal_waiting: str = "{id}: {title} (waits for approval)"
    goal_done: str = "✅ {title}"
    goal_failed: str = "⚠️ Failed: {title}"
    goal_cancelled: str = "Cancelled: {title}"
    goal_cancelled_by: str = "{name} cancelled it."
    goal_merged: str = "(Later events about the same: {count}.)"
    goal_out_of_steps: str = "It reached its limit of {limit} steps."
    goal_out_of_tokens: str = "It reached its limit of {limit} tokens."
    goal_lost_access: str = "The user who caused it may no longer use this bot."
    goal_model_failed: str = "The model did not answer. The bot's log has the cause."
    goal_broke: str = "It kept failing, so I gave it up. The bot's log has the cause."

    # Flows
    flow_cancel: str = "✖ Cancel"
    flow_done_button: str = "✔ Done"
    flow_more_files: str = "Files so far: {count}. Send more, or press Done."
    time_in_utc: str = "(I do not know your time zone, so please give the time in UTC.)"
    today_in_utc: str = "(I take “today” to be the day in UTC, which is now {today}.)"
    flow_reply: str = "(Reply to this message.)"
    share_contact: str = "Share my number"
    share_location: str = "Share my location"
    flow_cancelled: str = "Cancelled: {title}"
    flow_expired: str = "Time has run out for this: {title}"
    flow_failed: str = "Sorry, I could not finish this: {title}"
    flow_changed: str = "I have been updated meanwhile, and cannot go on with this: {title}"
    flow_done_so_far: str = "Done so far: {steps}."
    flow_goes_on: str = "This goes on in the background."
    flows: str = "Under way for you here. Cancel one with /cancel ID."
    too_many_flows: str = "Too much is under way for you. See /flows, and cancel something first."
    about_flows: str = "List what is under way for you"
    about_cancel: str = "Cancel what is under way"

    # Reasons and edits on a card
    reason_button: str = "💬 Refuse with a reason"
    edit_button: str = "✏️ Change {argument}"
    card_edited: str = "✏️ Changed by {name}"
    card_passed_on: str = "➡️ Passed on, as others must now decide"
    card_outdated: str = "The card has changed, or is being changed. Check it and press again."
    reason_prompt: str = "Why do you refuse {tool}? The asker may be told."
    edit_prompt: str = "What should {argument} be for {tool}?"
    prompt_hint: str = "Reply to this message, or send /cancel."
    prompt_cancelled: str = "Cancelled. The card stays open."
    prompt_closed: str = "That question is no longer open, so nothing has changed."
    reason_taken: str = "Refused, with your reason."
    edit_made: str = "Changed. Check the card, and press to decide."
    edit_passed_on: str = "Changed. With that value, others must decide."
    edit_forbidden: str = "That is not allowed, so the card stays as it was. {reason}"
    edit_impossible: str = "That can no longer be changed, so the card stays as it was."
    edit_being_checked: str = (
        "Your value is being checked, and cannot be taken back. The card will still need a press."
    )
    edit_nobody_to_ask: str = (
        "That value needs other approvers, who cannot be asked, so the card stays as it was."
    )
    card_not_passed_on: str = (
        "⚠️ {tool} for {name} was denied, as those who must now decide could not be reached."
    )

    # Hand-off. Those that begin with desk_ are for staff
    about_human: str = "Talk to a person"
    handed_off: str = "I am passing this chat to our staff. They will answer you here."
    already_with_staff: str = "Our staff have this chat already. They see what you write here."
    handed_back: str = "Our staff have left this chat, and I am answering again."
    staff_silent: str = "Sorry, our staff did not answer in time. I am answering again."
    staff_unreachable: str = "Sorry, I cannot reach our staff now. Write to me, and I will help."
    staff_group_lost: str = (
        "⚠️ A hand-off failed, as the staff group {chat} cannot be reached: {reason}"
    )
    desk_opened: str = (
        "Wants a person. Reply to answer, /note to keep it among you, /done to hand back."
    )
    desk_customer: str = "Customer: {text}"
    desk_bot: str = "Bot: {text}"
    desk_answer: str = "Customer, asked “{question}”: {text}"
    desk_flows: str = "Under way: {titles}"
    desk_pending: str = "Waits for approval: {tools}"
    desk_edited: str = "Edited an earlier message to read:"
    desk_answered: str = "The bot took that as the answer to its question:"
    desk_calls: str = "The bot's last calls, for which the customer got no answer from it:"
    desk_withheld: str = "The bot will send this once you hand back:"
    desk_dropped: str = "The bot will not send this, as too much is waiting already:"
    desk_file_lost: str = "Sent something that could not be passed on. Ask for it again."
    desk_blocked: str = "⚠️ Not delivered: the customer has blocked the bot."
    desk_undelivered: str = "⚠️ Not delivered: {reason}"
    desk_text_only: str = "⚠️ Not delivered: this customer is not in Telegram, and gets only text."
    desk_not_sent: str = (
        "That went to no customer. To write to one, reply to a message that has their tag."
    )
    desk_not_open: str = "That went to no customer, as this hand-off is over."
    desk_held_back: str = (
        "That went to no customer, as it may belong to a note or to another customer. "
        "If it is for this one, write it anew."
    )
    desk_copy_stays: str = (
        "⚠️ The customer still has that as it was. To change it, edit in new words."
    )
    desk_done: str = "Handed back to the bot."
    desk_timeout: str = "Timed out, and went back to the bot."
    desk_forgotten: str = "This chat's data has been erased, which ends the hand-off."

    # Approvals
    running_tool: str = "Running {tool}…"
    working: str = "Working…"
    card_title: str = "Approve {tool}?"
    card_asker: str = "Asked by {name} ({id})"
    card_repeat: str = "⚠️ This call was cut off earlier, and may already have taken effect."
    card_attached: str = "The arguments are too long for this card. They are in {file}."
    approve_button: str = "✅ Approve"
    deny_button: str = "❌ Deny"
    card_approved: str = "✅ Approved by {name}"
    card_denied: str = "❌ Denied by {name}"
    card_expired: str = "⌛ Expired"
    card_withdrawn: str = "↩️ Withdrawn"
    sent_for_approval: str = "I have asked for approval, and will tell you the outcome."
    not_your_decision: str = "This is not for you to decide."
    card_not_run: str = "{tool} was not run, because its asker may no longer use this bot."
    card_unfulfilled: str = "⚠️ {tool} for {name} was approved, but did not go through."
    card_unknown: str = "⚠️ {tool} for {name} was cut off, and may or may not have been done."
    approval_closed: str = "This request is no longer open."


def _placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def check_texts(texts: Texts) -> None:
    """Finds a mistyped placeholder at start-up, and not when the text is first needed."""
    for field in fields(Texts):
        known = _placeholders(getattr(Texts, field.name))
        try:
            unknown = known and _placeholders(getattr(texts, field.name)) - known
        except ValueError as error:
            raise ConfigError(f"Texts.{field.name}: {error}. Double a literal brace.") from None
        if unknown:
            raise ConfigError(f"Texts.{field.name} can use {sorted(known)}, not {sorted(unknown)}.")
