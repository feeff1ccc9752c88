"""The fields of Claude Code's records that give them their structure."""

from asz_agent.privacy.fields import ANY_KEY, COUNT, COUNTS, NAME, TEXT, Field, Role, fields, tags, text

DROPPED_CALL = r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)"
_MESSAGE_TAGS = "teammate-message agent-message cross-session-message"
_TASK = (
    r"<(?:task[-_]|tool-use-|agent-|shell-)id>[\w-]{1,64}</(?:task[-_]|tool-use-|agent-|shell-)id>"
    r"|<exit_code>-?\d{1,10}</exit_code>"
    r"|<status>(?:completed|failed|killed|stopped|running|pending)</status>"
)
# Messages with the role "user" that a person did not write. They are recognised by their tags or their first words.
_SAID = text(
    r"\[Request interrupted by user|Warmup\Z|Caveat: The messages below(?: were generated)?",
    r"Another Claude session sent a message([^:\n]{0,40}):|\[SYSTEM NOTIFICATION - NOT USER INPUT]",
    r"Operation stopped by hook(?::|$)|(\w+) (?:hook feedback|operation blocked by hook):|Goal check-in:",
    r"A session-scoped Stop hook is now active|\[Cross-session idle notice]|Base directory for this skill:",
    r"Unknown (?:slash command|skill): (?=\S+$)|<<autonomous-loop[a-z-]{0,20}>>$",
    r"(?:Session|User|Pre|Post|Subagent)[A-Z][A-Za-z]{1,20}(?::(\S+))? hook "
    r"(?:success|additional context|(?:blocking )?error|stopped continuation)(?: [a-z]+){0,3}:",
    r"This session is being continued from a previous conversation that ran out of context",
    r"\[Image(?:: source| source|: original)([^\]\n]*)]$",
    markers=(
        rf"""<(?:{_MESSAGE_TAGS.replace(" ", "|")})(\s[^<>]{{0,999}}?)??\s(?:teammate_id|from)="""
        r'"([^"@<>]*)(?:@([^"<>]*))?"([^<>]{0,2000})>',
        r"<command-name>/?(?:clear|compact)</command-name>",
        _TASK,
        tags(
            f"{_MESSAGE_TAGS} command-message command-name command-args bash-input bash-stdout bash-stderr "
            "user-memory-input local-command-stdout local-command-stderr local-command-caveat ide_opened_file "
            "ide_selection ide_diagnostics system-reminder fork-boilerplate session-start-hook user-prompt-submit-hook "
            "post-tool-use-hook available-deferred-tools new-diagnostics uploaded_files system_instruction "
            "task-notification bash-notification agent-notification channel tick goal scheduled-task ci-monitor-event "
            "github-webhook-activity result"
        ),
        r"Full transcript available at|Read the output file to retrieve|You can check its output",
        r"IMPORTANT: This is NOT from your user|This came from another Claude session",
    ),
)
_REFUSALS = (
    r"The user doesn.t want to (?:proceed|take this action)|The agent proposed a plan that was rejected by the user"
    r"|Permission for this (?:tool use|action) (?:has been|was) denied|User (?:rejected|denied|refused) "
    r"|\[Request interrupted by user|Permission to (?:use|read|edit|write) ((?s:.){1,2000}?) has been denied"
    r"|Claude requested permissions to |This (?:Bash )?command (.{0,100}?)requires? approval"
    r"|File is in a directory that is denied by your permission settings|(?:Hook )?PreToolUse:(\S+) (?:hook |denied)"
    r"|(\w+) operation blocked by hook|(.{1,300}?) was blocked\. For security, Claude Code"
)
_OUTPUT = text(
    rf"\s*(?:<tool_use_error>)?(?:Error: )?(?:{_REFUSALS})",
    rf"<retrieval_status>success</retrieval_status>(?:\s|{_TASK}|<task_type>\w{{1,30}}</task_type>)*",
    r"(?:Async agent launched|Command running in background)(?:((?s:.){0,500}?)(?:\bagentId| with ID): [\w-]{1,64})?",
    r"Exit code \d{1,3}\b",
    DROPPED_CALL,
)
# Early versions link a sub-agent to its call only by its task.
_ARGUMENTS = Field(Role.TEXT, {"prompt": _SAID.beside("description subagent_type")}, keeps_lengths=True)
_CONTENT = _SAID.holding(
    fields(
        "type id name tool_use_id is_error",
        text=_SAID,
        thinking=TEXT,
        source=fields("type"),
        input=_ARGUMENTS,
        content=_OUTPUT.holding(fields("type", text=_OUTPUT)),
    )
)
_USAGE = fields("speed service_tier inference_geo type model", **{ANY_KEY: COUNTS})
_USAGE.keys["iterations"] = _USAGE
_TEAMMATE = text(markers=("@",))

FIELDS = fields(
    "type subtype uuid parentUuid logicalParentUuid leafUuid timestamp sessionId session_id requestSessionId agentId "
    "isSidechain version isMeta isCompactSummary promptId promptSource turnOrigin toolDenialKind requestId "
    "apiBlockIndex isApiErrorMessage isAbortedMidStream parentToolUseID toolUseId operation entrypoint",
    cwd=NAME,
    gitBranch=NAME,
    agentType=NAME,
    name=_TEAMMATE,
    reason=TEXT,
    content=_CONTENT,
    message=fields("id role model stop_reason", content=_CONTENT, usage=_USAGE),
    origin=fields("kind"),
    forkedFrom=fields("sessionId"),
    compactMetadata=fields("trigger", preTokens=COUNT),
    permissionDecision=fields("decision source"),
    worktreeSession=fields(originalCwd=NAME),
    toolUseResult=fields(
        "agentId resumedAgentId runId taskId backgroundTaskId",
        status=text(r"(?:async_launched|teammate_spawned|completed)\Z"),
        name=_TEAMMATE,
        agent_id=_TEAMMATE,
    ),
    attachment=fields(
        "type commandMode isMeta hookEvent hookName",
        origin=fields("kind"),
        prompt=_CONTENT,
        sent=fields("model"),
        came=fields("requestId isAnswered", usage=_USAGE),
    ),
)
FIELDS.keeps_lengths = True  # A reply that is too long for its token count shows that the count is incomplete.
FIELDS.keys["data"] = fields("type agentId hookName", message=FIELDS)  # A progress line holds a line of a sub-agent.
