"""The fields of Codex's records that give them their structure."""

from asz_agent.privacy.fields import COUNT, COUNTS, NAME, STRUCTURE, TEXT, fields, tags, text

_AGENT = text(r"[0-9a-f-]{36}\Z")  # Its thread's id, or a name that the model gave it.
# Messages with the role "user" that a person did not write. They are recognised by their tags or their first words.
_SAID = text(
    r"# AGENTS\.md(?: instructions|\n)|(?:Compact task completed|<EXTERNAL SESSION IMPORTED>)\Z",
    r"Warning: (?:apply_patch was requested via|The maximum number of unified exec processes)",
    # The oldest versions name the folder nowhere else.
    r"<environment_context>\s*<cwd>[^<\n]{1,4096}</cwd>",
    markers=(
        r"</?permissions instructions>",
        tags(
            "subagent_notification turn_aborted user_shell_command environment_context user_instructions user_action "
            "skill recommended_plugins app-context INSTRUCTIONS collaboration_mode model_switch codex_internal_context "
            "goal_context heartbeat hook_prompt plugins_instructions apps_instructions skills_instructions image"
        ),
    ),
    json=fields("agent_id", agent_path=_AGENT),
)
_STOPPED = (
    r"apply_patch verification failed|Script failed|(?:execution )?error: |failed (?:in sandbox|to parse function)"
    r"|unsupported (?:custom tool )?call|(?:exec_command|write_stdin) failed"
    r"|(?:exec command|patch) rejected(?:: | by user(?: approval settings)?)?"
    r"|(?:Wall time: ([^\n]*)\n)?aborted(?: by user|$)|Rejected\(|approval policy is|user (?:rejected|cancelled) MCP"
)
_HEADER = (
    r"(?:Script error:\n)?(?:Command: ((?s:.*?))\n(?=Chunk ID: ))?"
    r"(?:(?:Chunk ID:|Wall time:?|Process (?:exited with code|running with "
    r"session ID)|Exit code:|Original token count:|Total output lines:|Script (?:completed|failed|running with cell ID"
    r"|terminated))(?: -?[\da-f.]{1,20})?(?: seconds)?\n)+Output:"
)
_REFUSED = (
    r"rejected by user(?: approval settings)?|blocked by policy|execpolicy forbids|rejected due to unacceptable risk",
)
_PRINTED = text(_HEADER, _STOPPED, markers=_REFUSED)
_RETURNED = fields(
    "agent_id",
    output=_PRINTED,
    exit_code=COUNT,
    chunk_id=TEXT,
    session_id=COUNT,
    metadata=fields(exit_code=COUNT, duration_seconds=COUNT),
)
_RETURNED.keys |= dict.fromkeys(("value", "result", "results"), _RETURNED)  # A script can wrap what it prints.
_RESULT = text(_HEADER, _STOPPED, markers=_REFUSED, json=_RETURNED)
_SETTINGS = fields("model model_provider_id service_tier", cwd=NAME)

_PAYLOAD = fields(
    "type id call_id role name namespace status kind reason server tool timestamp turn_id session_id parent_thread_id "
    "forked_from_id subagent_history_start_ordinal cli_version agent_thread_id receiver_thread_ids num_turns "
    "exit_code success event_id model_provider",
    **_SETTINGS.keys,
    thread_settings=_SETTINGS,
    git=fields(branch=NAME, repository_url=NAME),
    history_base=fields("thread_id end_ordinal_exclusive end_byte_offset"),
    source=STRUCTURE.holding(
        fields(subagent=STRUCTURE.holding(fields("other", thread_spawn=fields("parent_thread_id", agent_role=NAME))))
    ),
    internal_chat_message_metadata_passthrough=fields("content_item_kinds"),
    usage=COUNTS,
    info=fields(last_token_usage=COUNTS, total_token_usage=COUNTS),
    duration=COUNTS,
    content=_SAID.holding(fields("type", text=_SAID)),
    message=_SAID,
    summary=fields(text=TEXT),
    author=_AGENT,
    agent_path=_AGENT,
    arguments=text(json=TEXT.holding(fields(session_id=COUNT, cell_id=COUNT))),
    input=text(markers=(r"\btools\.(?:exec_command|shell_command|write_stdin)\s*\(",)),
    command=TEXT,
    changes=TEXT,
    action=fields("type", command=TEXT, query=TEXT, url=TEXT),
    output=_RESULT.holding(fields("type success", text=_RESULT, content=_RESULT.holding(fields(text=_RESULT)))),
    aggregated_output=_PRINTED,
    stderr=_PRINTED,
    error=TEXT.holding(fields(message=_PRINTED)),
)
_PAYLOAD.keys["item"] = _PAYLOAD

# Early versions write no envelope around the payload.
FIELDS = fields("ordinal record_type", payload=_PAYLOAD, metadata=fields("compaction_output"), **_PAYLOAD.keys)
