// Generated from /api/v1/openapi.json by `scripts/suites/console types`. Do not edit.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @enum {string} */
        Action: "pause" | "resume" | "stop" | "message" | "withdraw";
        Advice: {
            /** @description What to change. */
            action: string;
            examples: components["schemas"]["TraceId"][];
            level: components["schemas"]["AdviceLevel"];
            /** @description The error pattern behind it. */
            pattern_id: string | null;
            /** @description What was seen, with its figures. */
            problem: string;
            /** @description The rule of the findings behind it. */
            rule: string | null;
            runs: number;
        };
        /** @enum {string} */
        AdviceLevel: "critical" | "suggested";
        AgentMeasures: components["schemas"]["Measures"] & {
            agent: string;
        };
        AgentNormal: {
            agent: string;
            /** @description By kind, the newest first. */
            habits: components["schemas"]["Habit"][];
            /** @description How many more runs it takes until first uses are reported. */
            runs_lacking: number;
        };
        AgentRuns: {
            agent: string;
            /** Format: int64 */
            runs: number;
        };
        /** @description Runs that both the judge and people have a verdict on. */
        Agreement: {
            /** Format: int32 */
            both_failed: number;
            /** Format: int32 */
            both_passed: number;
            /** Format: int32 */
            only_judge_failed: number;
            /** Format: int32 */
            only_people_failed: number;
        };
        /** @description One spell of one rule for one set of labels. */
        Alert: {
            /** @description Empty unless it is about one agent. */
            agent: string;
            /** @description More, such as a finding's evidence. May be empty. */
            description: string;
            expires_at: components["schemas"]["Time"] | null;
            fired_at: components["schemas"]["Time"] | null;
            id: string;
            kind: components["schemas"]["RuleKind"];
            /** @description What routes and silences match: `alertname`, `severity`, and those of the rule and the case. */
            labels: {
                [key: string]: string;
            };
            notified_at: components["schemas"]["Time"] | null;
            /** @description The console's page for the runs behind `summary`, such as `/runs?agent=support`. */
            path: string;
            resolved_at: components["schemas"]["Time"] | null;
            rule: string;
            /** @description An http or https URL, or empty. */
            runbook_url: string;
            severity: components["schemas"]["Severity"];
            /** @description A silence covers it, or did when it ended. */
            silenced: boolean;
            /** @description An alert from `demo` runs is never sent. */
            source: components["schemas"]["Source"];
            started_at: components["schemas"]["Time"];
            state: components["schemas"]["AlertState"];
            /** @description What happened, in a sentence. */
            summary: string;
            /** @description Empty unless it is about one run. */
            trace_id: string;
            updated_at: components["schemas"]["Time"];
            /**
             * Format: double
             * @description What was measured.
             */
            value: number | null;
        };
        AlertList: {
            alerts: components["schemas"]["Alert"][];
            /** @description Null on the last page. */
            next_cursor: string | null;
            /** @description ClickHouse is away, so these are only the alerts that this collector holds. */
            partial: boolean;
        };
        AlertSetup: {
            /** @description Whether this collector is the one that evaluates thresholds, SQL and drift. */
            evaluating: boolean;
            /** @description Why the rule files were not reloaded. */
            problem: string | null;
            receivers: components["schemas"]["ReceiverReport"][];
            rules: components["schemas"]["RuleReport"][];
        };
        /** @enum {string} */
        AlertState: "pending" | "firing" | "resolved";
        Answer: {
            decision: components["schemas"]["Decision"];
            /** @description Words for the model. With an allow, a nudge or nothing. */
            hint: string;
            hold_id: string | null;
            /** @description An operator's words for the agent, each delivered once. */
            messages: string[];
            /** @description Sentences for a person, the weightiest first. */
            reasons: string[];
            /**
             * Format: int32
             * @description Null if there were no arguments to judge.
             */
            risk: number | null;
            /** @description The run must end. */
            stop: boolean;
        };
        Assessment: {
            summary: string;
            unneeded: components["schemas"]["UnneededStep"][];
        };
        Attention: {
            runs: components["schemas"]["RunSummary"][];
        };
        AuditEntry: {
            /**
             * @description The route, such as `POST /holds/{hold_id}`, or `sign-in`, `sign-out`, `token-create` or
             *     `token-revoke`.
             */
            action: string;
            /** @description The token's or the signed-in person's name, or `operator` for the token that has none. */
            actor: string;
            /** @description The request's fields as JSON, masked, and without free text or whom it erased. */
            details: string;
            id: components["schemas"]["SpanId"];
            /** @description What was given as `by`. */
            note: string;
            /**
             * Format: int32
             * @description The reply's HTTP status. 0 if there was no request, or its client left before the end.
             */
            status: number;
            /** @description The path that was requested, or a token's name. */
            target: string;
            time: components["schemas"]["Time"];
            /** @description A token or the sign-in vouches for that name. */
            verified: boolean;
        };
        AuditPage: {
            /** @description Newest first. */
            entries: components["schemas"]["AuditEntry"][];
            next_cursor: string | null;
        };
        /**
         * @description Who gave a pattern its name, category and rules.
         * @enum {string}
         */
        Author: "collector" | "model" | "person";
        Backtest: {
            /** @description The first 200 of them. */
            alerts: components["schemas"]["Alert"][];
            error: string | null;
            /** @description How many alerts it would have fired. */
            fired: number;
            kind: components["schemas"]["RuleKind"];
            rule: string;
            /** @description Why a rule of this kind has no past to test. */
            skipped: string | null;
            /**
             * Format: int64
             * @description The time between evaluations, which is more than the rule's own over a long stretch.
             */
            step_seconds: number | null;
        };
        BacktestReply: {
            rules: components["schemas"]["Backtest"][];
            since: components["schemas"]["Time"];
            until: components["schemas"]["Time"];
        };
        BacktestRequest: {
            /**
             * @description Only the rule of this name.
             * @default null
             */
            rule?: string | null;
            /**
             * @description The text of a rule file; without it, the rules in force.
             * @default null
             */
            rules?: string | null;
            /**
             * @description A time, a date, or an age such as 2h; a week before `until` unless given.
             * @default null
             */
            since?: string | null;
            /**
             * @description Now unless given.
             * @default null
             */
            until?: string | null;
        };
        Behaviour: {
            /** @description Empty unless health is below 0.8. Critical advice comes first. */
            advice: components["schemas"]["Advice"][];
            agent: string;
            /**
             * Format: double
             * @description Over the runs whose cost is known; null if there are none.
             */
            cost_usd: number | null;
            /** Format: double */
            duration_ms: number;
            /** @description The least healthy runs of an unhealthy behaviour, else the latest. */
            examples: components["schemas"]["TraceId"][];
            /**
             * Format: double
             * @description This and the next four are means.
             */
            health: number;
            /** @description Made from the agent and its most common path; `other` for the runs that resemble none. */
            id: string;
            last_seen: components["schemas"]["Time"];
            /** @description That path, such as `search ×3+ → read → answer`. */
            name: string;
            runs: number;
            /** @description The console's list of its runs. Its query also works on `/api/v1/runs`. */
            runs_path: string;
            /**
             * Format: double
             * @description Of the agent's sampled runs, 0 to 1.
             */
            share: number;
            /**
             * Format: double
             * @description Of the runs that reported success or an error, 0 to 1; null if none did.
             */
            success_rate: number | null;
            /** Format: double */
            tokens: number;
            /** Format: double */
            tool_calls: number;
            tools: string[];
        };
        BehaviourList: {
            /** @description Every agent that has finished runs, whatever the filter, the busiest first. */
            agents: components["schemas"]["AgentRuns"][];
            /** @description By agent, and then the largest first. */
            behaviours: components["schemas"]["Behaviour"][];
            /** @description The runs that were read. */
            sampled_runs: number;
        };
        Brief: {
            /** @description `pattern-ID` or `behaviour-ID`. It names the branch and the folder of recordings. */
            id: string;
            /** @description Why runs were not recorded. */
            left_out: string[];
            recordings: components["schemas"]["BriefRecording"][];
            /** @description Markdown, with all recorded text inside code blocks. */
            text: string;
        };
        BriefRecording: {
            file: string;
            /** @description YAML that expects a mended agent. */
            text: string;
        };
        /** @description What errors with one cause have in common. Parts that do not apply are empty, or 0. */
        Bucket: {
            error_type: string;
            provider: string;
            /** @description The tool runs a command, query or program. This is no part of the id. */
            runs_code: boolean;
            /**
             * Format: int32
             * @description An HTTP status.
             */
            status: number;
            /** @description The telling line, with ids, numbers, paths and quoted values masked. */
            template: string;
            /** @description Empty for a model call, and for the run's own failure. */
            tool: string;
        };
        BucketSummary: components["schemas"]["Bucket"] & {
            /** Format: int64 */
            errors: number;
            /** @description The first message. */
            example: string;
            first_seen: components["schemas"]["Time"];
            id: string;
            last_seen: components["schemas"]["Time"];
            /** Format: int64 */
            runs: number;
        };
        /**
         * @description What tells the two sides apart.
         * @enum {string}
         */
        By: "version" | "prompt_version" | "model" | "time";
        /** @description How a call went, with the arguments that it ran with. */
        CallResult: components["schemas"]["Question"] & {
            error?: boolean;
            result?: string | null;
        };
        /** @enum {string} */
        Category: "user" | "provider" | "harness" | "model" | "unknown";
        /** @description US dollars that each cause added, or saved if negative. They add up to the change. */
        Causes: {
            /** Format: double */
            cache: number;
            /** Format: double */
            calls: number;
            /**
             * Format: double
             * @description Other models, or other prices.
             */
            prices: number;
            /** Format: double */
            prompts: number;
            /** Format: double */
            replies: number;
            /** Format: double */
            runs: number;
        };
        /** @description One measure in the two samples. */
        Change: {
            /** Format: double */
            baseline: number;
            /** Format: double */
            candidate: number;
            measure: components["schemas"]["Measure"];
            /**
             * Format: double
             * @description Corrected for all the measures that were tested.
             */
            p_value: number;
            /** @description The console's list of those runs, if there are any. Its query also works on `/api/v1/runs`. */
            runs_path: string | null;
            /** @description How many of the candidate's runs are past the baseline's figure, the way that it moved. */
            shown_by: number;
            /** @description The tool, the evaluation or the kind of finding, if the measure is about one. */
            subject: string | null;
            /** @description Such as "`search_docs` went from 1.1 to 3.4 calls a run". */
            summary: string;
            unit: components["schemas"]["Unit"];
        };
        ChatMessage: {
            /** @description The agent's previous model call was not given it. */
            new: boolean;
            parts: components["schemas"]["ChatPart"][];
            /** @description `system`, `user`, `assistant` or `tool`. */
            role: string;
        };
        ChatPart: {
            text: string;
            /** @enum {string} */
            type: "text";
        } | {
            text: string;
            /** @enum {string} */
            type: "reasoning";
        } | {
            arguments: unknown;
            name: string;
            /** @enum {string} */
            type: "call";
        } | {
            failed: boolean;
            text: string;
            /** @enum {string} */
            type: "result";
        } | {
            /** Format: int64 */
            bytes: number;
            hash: string;
            /** @enum {string} */
            type: "media";
        } | {
            base64: string;
            /** @enum {string} */
            type: "image";
        } | {
            /** @enum {string} */
            type: "link";
            url: string;
        };
        Column: {
            name: string;
            type: string;
        };
        Comparison: {
            agent: string;
            baseline: components["schemas"]["Side"];
            by: components["schemas"]["By"];
            candidate: components["schemas"]["Side"];
            /** @description What moved, the most telling first. */
            changes: components["schemas"]["Change"][];
            drifted: boolean;
            /** @description False with too few runs, which is no verdict. */
            enough_runs: boolean;
            /**
             * Format: double
             * @description The chance that an unchanged agent differs this much in any measure; null with too few runs.
             */
            p_value: number | null;
            /** @description The headline measures that are not among the changes. */
            steady: components["schemas"]["Change"][];
            /** @description The answer in a sentence. */
            summary: string;
            /** @description What there is to compare, the newest first. Empty by time. */
            values: components["schemas"]["LabelValue"][];
        };
        ControlList: {
            /** @description Pauses and stops, newest first. */
            controls: components["schemas"]["ListedOrder"][];
            /** @description All the messages that a run may yet get, newest first. Only on the first page. */
            messages: components["schemas"]["ListedOrder"][];
            /** @description Null on the last page. */
            next_cursor: string | null;
        };
        Conversation: {
            agent: string;
            conversation_id: string;
            /** @description Some calls have no price, so it cost at least that. */
            cost_partial: boolean;
            /**
             * Format: double
             * @description Of the calls whose price is known; null if none is.
             */
            cost_usd: number | null;
            flags: components["schemas"]["FindingKind"][];
            /**
             * Format: double
             * @description The lowest.
             */
            health: number;
            last_time: components["schemas"]["Time"];
            /**
             * Format: int32
             * @description The highest.
             */
            risk: number | null;
            /** Format: int64 */
            runs: number;
            source: components["schemas"]["Source"];
            /** @description Of its first run, as are the agent, the user and the source. */
            title: string;
            /** Format: int64 */
            tokens: number;
            user: string;
        };
        ConversationList: {
            conversations: components["schemas"]["Conversation"][];
            /** @description There are older ones than these. */
            more: boolean;
            /** @description Null on the last page. */
            next_cursor: string | null;
        };
        CostChange: {
            baseline: components["schemas"]["Spend"];
            candidate: components["schemas"]["Spend"];
            causes: components["schemas"]["Causes"];
            /** @description Of the agent, model, user or tenant. */
            name: string;
        };
        CostReport: {
            /** @description The runs of each side, as filters of the runs API. */
            baseline: components["schemas"]["RunFilter"];
            candidate: components["schemas"]["RunFilter"];
            /**
             * @description The 50 that changed most. Each is split on its own, so a move from one to another shows as
             *     runs.
             */
            groups: components["schemas"]["CostChange"][];
            /** @description Its causes are the sum of each agent's, so more work for a cheap agent is no fall in prices. */
            total: components["schemas"]["CostChange"];
            /**
             * Format: int64
             * @description Calls on either side that are left out, because their price is unknown.
             */
            unpriced_calls: number;
        };
        DashboardEntry: {
            title: string;
            uid: string;
        };
        DashboardList: {
            dashboards: components["schemas"]["DashboardEntry"][];
        };
        /**
         * @description From the mildest to the strictest.
         * @enum {string}
         */
        Decision: "allow" | "hold" | "deny";
        /** @description An answer of the gate, the end of a hold, or an operator's order. */
        DecisionEntry: {
            /** @description Empty in an order for a run. */
            agent: string;
            /** @description The start of the masked arguments, as JSON text. */
            arguments: string;
            /** @description `gate`, `timeout`, or the name that an operator gave. */
            by: string;
            call_id: string | null;
            conversation_id: string | null;
            /** @description `allow`, `hold`, `deny`, `pause`, `resume`, `stop`, `message` or `withdraw`. */
            decision: string;
            hint: string;
            hold_id: string | null;
            id: components["schemas"]["SpanId"];
            /** @description What an operator told the agent. */
            message: string | null;
            /** @description Whose pause or stop made the gate hold or deny the call. */
            ordered_by: string | null;
            reasons: string[];
            /** Format: int32 */
            risk: number | null;
            /** @description The rule of each reason. */
            rules: string[];
            /** @description Empty in an order for an agent. */
            run_id: string;
            time: components["schemas"]["Time"];
            /** @description Empty in an order. */
            tool: string;
            would: components["schemas"]["Decision"] | null;
        };
        DecisionList: {
            /** @description Oldest first. */
            decisions: components["schemas"]["DecisionEntry"][];
            /** @description Leads to the decisions before these. Null on the last page. */
            next_cursor: string | null;
        };
        /** @description A pattern without its counts. */
        Definition: {
            category: components["schemas"]["Category"];
            created_at: components["schemas"]["Time"];
            edited_at: components["schemas"]["Time"] | null;
            fixed_at: components["schemas"]["Time"] | null;
            /** @description 16 hex digits, made from its first rules. Edits do not change it. */
            id: string;
            labelled_by: components["schemas"]["Author"];
            merge: components["schemas"]["PatternMerge"] | null;
            /** @description The pattern that took it over. */
            merged_into: string | null;
            name: string;
            note: string;
            /** @description A model made it, and it has not recurred yet. */
            provisional: boolean;
            returned_at: components["schemas"]["Time"] | null;
            /** @description It takes the buckets that any of these matches. */
            rules: components["schemas"]["MatchRule"][];
            rules_changed_at: components["schemas"]["Time"] | null;
            state: components["schemas"]["State"];
        };
        Document: {
            content: string;
            id: string | null;
            /** Format: double */
            score: number | null;
        };
        Drifted: {
            agent: string;
            /** @description A label's value, or FROM..TO. */
            baseline: string;
            by: components["schemas"]["By"];
            candidate: string;
            changes: components["schemas"]["Change"][];
            /** @description The same for as long as the drift lasts. */
            key: string;
            /** Format: double */
            p_value: number;
            /** @description The console's page. Its query also works on `/api/v1/drift`. */
            path: string;
            /** @description What moved, in words and figures. */
            summary: string;
        };
        Drifts: {
            drifts: components["schemas"]["Drifted"][];
        };
        Endpoints: {
            otlp_grpc: string;
            otlp_http: string;
        };
        EraseRequest: {
            /** @description Only count. This needs no operator token. */
            dry_run?: boolean;
            subject: components["schemas"]["Subject"];
        };
        Erased: {
            dry_run: boolean;
            /** @description How many of each kind of row. */
            rows: {
                [key: string]: number;
            };
        };
        ErrorExample: {
            agent: string;
            message: string;
            run_outcome: components["schemas"]["Outcome"];
            /** @description The step was reported as fine. */
            silent: boolean;
            source: components["schemas"]["Source"];
            /** @description Empty where the run itself failed. */
            step_id: string;
            time: components["schemas"]["Time"];
            tool: string;
            trace_id: components["schemas"]["TraceId"];
            version: string;
        };
        ErrorReply: {
            /** @description What went wrong, for a person. */
            error: string;
        };
        ErrorsInHour: {
            /** Format: int64 */
            errors: number;
            /** Format: int64 */
            explained: number;
            hour: components["schemas"]["Time"];
        };
        /** @description A real outcome or score, from `gen_ai.evaluation.result`, Langfuse's SDKs, the API or a judge. */
        Evaluation: {
            /**
             * @description The person's or the model's name.
             * @default null
             */
            by: string | null;
            /** @default null */
            explanation: string | null;
            /**
             * @description Whether its label or score counts against the run.
             * @default false
             */
            failed: boolean;
            /** @default null */
            label: string | null;
            /** @default program */
            labelled_by: components["schemas"]["Labeller"];
            /** @default  */
            name: string;
            /**
             * Format: double
             * @default null
             */
            score: number | null;
            /** @default null */
            step_id: components["schemas"]["SpanId"] | null;
            /** @default 1970-01-01T00:00:00Z */
            time: components["schemas"]["Time"];
        };
        Experience: {
            avoid: string[];
            /** @description The runs that it draws on. */
            similar_runs: number;
            /** @description Lines for a prompt; empty if there is nothing to say. */
            text: string;
            worked: string[];
        };
        Finding: {
            /** @description The steps that bear it out in earlier runs of the same conversation. */
            earlier_steps: components["schemas"]["StepRef"][];
            /** @description What was seen, quoted from the step where possible. */
            evidence: string;
            /** @description What a model should do instead. */
            hint: string;
            /** @description Made from the trace, the rule and the first step, so it holds while a run grows. */
            id: components["schemas"]["SpanId"];
            kind: components["schemas"]["FindingKind"];
            /** @description A sentence for a person. */
            message: string;
            /**
             * Format: int32
             * @description The risk that the finding gives to its first step.
             */
            risk: number | null;
            /** @description Such as `shell.delete.system-path`. */
            rule: string;
            severity: components["schemas"]["Severity"];
            /**
             * @description Step ids. The first is the step that the finding is about; the others bear it out.
             *     Empty for a finding about the whole run.
             */
            steps: components["schemas"]["SpanId"][];
            waste: components["schemas"]["Waste"] | null;
        };
        /** @enum {string} */
        FindingKind: "risk" | "loop" | "silent_failure" | "secret" | "injection" | "hijack" | "budget" | "outlier" | "anomaly";
        Habit: {
            first_seen: components["schemas"]["Time"];
            kind: components["schemas"]["HabitKind"];
            last_seen: components["schemas"]["Time"];
            value: string;
        };
        /** @enum {string} */
        HabitKind: "tool" | "host" | "recipient" | "text";
        /** @description A span's event, or a log record. */
        Happening: {
            attributes: {
                [key: string]: unknown;
            };
            body: unknown;
            name: string;
            severity: string;
            time: components["schemas"]["Time"];
        };
        /** @description One factor of a run's health, which is the product of them all. */
        HealthPart: {
            name: string;
            reason: string;
            /**
             * Format: double
             * @description 0 to 1.
             */
            score: number;
        };
        Hold: {
            abandoned_at: components["schemas"]["Time"] | null;
            agent: string;
            /** @description Who has allowed it so far, if it needs several people. */
            approved_by: string[];
            /** @description Masked, and only to be shown, unless `arguments_changed`. */
            arguments: unknown;
            /** @description The tool is to be called with `arguments`, which an operator gave. */
            arguments_changed: boolean;
            /** @description Who decided, or `timeout`. */
            by: string | null;
            call_id: string | null;
            conversation_id: string | null;
            created_at: components["schemas"]["Time"];
            decided_at: components["schemas"]["Time"] | null;
            /** @description `hold` while it waits. */
            decision: components["schemas"]["Decision"];
            /** @description A unified diff, if the call edits files. */
            diff: string | null;
            /** @description It is denied then. */
            expires_at: components["schemas"]["Time"];
            findings: components["schemas"]["Finding"][];
            folder: string | null;
            /** @description Words for the model. */
            hint: string;
            hold_id: string;
            /** @description Where the agent says that it runs. */
            host: string | null;
            /** @description What the operator told the agent. While it waits, what those who allowed it so far wrote. */
            message: string | null;
            /** @description What the agent asked for, if that was changed. */
            original_arguments: unknown;
            /** @description Whose agent asks: the name of its token. */
            owner: string | null;
            quorum: components["schemas"]["Quorum"] | null;
            reasoning: string | null;
            /** @description Why it was held, as sentences. */
            reasons: string[];
            /** Format: int32 */
            risk: number | null;
            /** @description The rules that held it. `gate.paused` alone means that it goes ahead when the run resumes. */
            rules: string[];
            run_id: string;
            /** @description The run must end. */
            stop: boolean;
            tool: string;
        };
        HoldList: {
            holds: components["schemas"]["Hold"][];
            /** @description Null on the last page. */
            next_cursor: string | null;
            /** @description How many more wait only for a resume. */
            paused: number;
            /** @description How many of that agent's or run's calls need a decision, whatever the page and `state`. */
            waiting: number;
        };
        HoldReply: components["schemas"]["Hold"] & {
            /** @description An operator's words for the agent. */
            messages: string[];
        };
        /** @description Unlike an override it holds no pattern: its names come from telemetry, and match exactly. */
        Ignore: {
            /** @description Null for every agent. */
            agent: string | null;
            by: string;
            call: components["schemas"]["IgnoredCall"] | null;
            created_at: components["schemas"]["Time"];
            expires_at: components["schemas"]["Time"] | null;
            id: string;
            reason: string;
            rule: string;
            /** @description Null for every tool. */
            tool: string | null;
        };
        IgnoreLike: {
            /** @description Such as `7d`, or `forever`; 30 days unless given. */
            duration?: string | null;
            scope: components["schemas"]["IgnoreScope"];
        };
        IgnoreList: {
            /** @description Those in force, the newest first. */
            ignores: components["schemas"]["Ignore"][];
            next_cursor: string | null;
            /** @description What people have approved or marked false again and again. */
            suggestions: components["schemas"]["Suggestion"][];
        };
        /**
         * @description Which findings of the same rule are its like.
         * @enum {string}
         */
        IgnoreScope: "call" | "tool" | "agent" | "everywhere";
        /** @description A command line, else a file's path, else all of a call's arguments. */
        IgnoredCall: {
            hash: string;
            /** @description Its start. */
            text: string;
        };
        ImportReply: {
            /** @description Why; empty if none was rejected. */
            message: string;
            /**
             * Format: int64
             * @description The others are kept.
             */
            rejected_spans: number;
        };
        Inspection: components["schemas"]["Spending"] & {
            /** @description The latest 50. The view `inspections` has all. */
            calls: components["schemas"]["ModelCall"][];
            /** Format: int64 */
            daily_tokens: number;
            enabled: boolean;
            model: string;
            /** @description For more reviews. */
            next_cursor: string | null;
            /** @description Newest first. */
            reviews: components["schemas"]["InspectionReview"][];
        };
        InspectionReview: components["schemas"]["Assessment"] & {
            agent: string;
            /** @description Always `model`. */
            labelled_by: components["schemas"]["Author"];
            model: string;
            time: components["schemas"]["Time"];
            trace_id: components["schemas"]["TraceId"];
        };
        /** @description What a round did. */
        InspectionRound: {
            /** Format: int32 */
            calls: number;
            /** @description The ids of the patterns that were made or labelled. */
            patterns: string[];
            /**
             * Format: int32
             * @description Replies that failed validation, and were dropped.
             */
            rejected: number;
            /** Format: int32 */
            reviews: number;
            /** @description Why it ended early, if it did. */
            stopped: string | null;
            /** Format: int64 */
            tokens: number;
        };
        JudgeList: {
            judges: components["schemas"]["JudgeState"][];
            /** @description The model that answers. Null until `inspection.url` and `inspection.model` are set. */
            model: string | null;
        };
        JudgeState: {
            /** Format: int64 */
            daily_tokens: number;
            enabled: boolean;
            name: string;
            question: string;
            /**
             * Format: double
             * @description The share of runs that it is asked about.
             */
            sample: number;
            /**
             * Format: int64
             * @description In the last 24 hours.
             */
            tokens_spent: number;
        };
        JudgeTrial: {
            agreement: components["schemas"]["Agreement"];
            answers: components["schemas"]["TrialAnswer"][];
            /**
             * Format: int32
             * @description What the trial itself took.
             */
            calls: number;
            /**
             * Format: double
             * @description Null if the model has no price, or no call was made.
             */
            cost_usd_a_day: number | null;
            /** Format: int64 */
            daily_tokens: number;
            /**
             * Format: int32
             * @description Replies that were not a valid answer, and what was wrong with the last of them.
             */
            rejected: number;
            rejection: string | null;
            /**
             * Format: double
             * @description At the judge's sample, from the last seven days or as many as have runs.
             */
            runs_a_day: number;
            /** @description Why it ended early, if it did. */
            stopped: string | null;
            /** Format: int64 */
            tokens: number;
            /** Format: int64 */
            tokens_a_day: number;
        };
        LabelValue: {
            first_seen: components["schemas"]["Time"];
            last_seen: components["schemas"]["Time"];
            /** Format: int64 */
            runs: number;
            value: string;
        };
        /** @enum {string} */
        Labeller: "program" | "person" | "model";
        Labels: {
            agent: string[];
            environment: string[];
            model: string[];
            prompt_version: string[];
            version: string[];
        };
        ListedOrder: components["schemas"]["Order"] & {
            /** @description Of a pending message: how many runs have had it. */
            delivered_to: number;
            expires_at: components["schemas"]["Time"] | null;
            run: components["schemas"]["OrderedRun"] | null;
        };
        ListedSilence: components["schemas"]["Silence"] & {
            /** @description How many active alerts it matches, of the 5,000 gravest. */
            covers: number;
        };
        /** @description Matches the buckets that meet every condition given. */
        MatchRule: {
            /** @default null */
            error_type?: string | null;
            /**
             * @description A regular expression, found in any letter case in the template or in the bucket's first message.
             * @default null
             */
            message?: string | null;
            /** @default null */
            provider?: string | null;
            /**
             * Format: int32
             * @default null
             */
            status?: number | null;
            /**
             * @description The whole template, exactly.
             * @default null
             */
            template?: string | null;
            /** @default null */
            tool?: string | null;
        };
        Me: {
            can_operate: boolean;
            /** @description Whether `auth.oidc` is set. */
            can_sign_in: boolean;
            /** @description A named token's or a signed-in person's. */
            name: string | null;
            project: components["schemas"]["Project"] | null;
            /** @description All that the caller may read. */
            projects: components["schemas"]["Project"][];
            signed_in: boolean;
        };
        /**
         * @description In the order in which changes are told: causes before what follows from them.
         * @enum {string}
         */
        Measure: "run_errors" | "failed_evaluations" | "findings" | "tool_calls" | "argument_shape" | "tool_errors" | "model_errors" | "reply_shape" | "steps" | "tool_order" | "parallel_calls" | "narration" | "answer_length" | "reply_length" | "input_tokens" | "output_tokens" | "cache_share" | "cost" | "scores" | "health" | "duration" | "model_latency";
        /** @description A rate or a time is null if no run gives one. */
        Measures: {
            /**
             * Format: double
             * @description Of the calls whose price is known.
             */
            cost_usd: number | null;
            /**
             * Format: int64
             * @description Those that reported an error.
             */
            failed_runs: number;
            /** Format: int64 */
            flagged_runs: number;
            /**
             * Format: double
             * @description Of the runs that have ended.
             */
            healthy_rate: number | null;
            /** Format: double */
            median_ms: number | null;
            /** Format: double */
            p95_ms: number | null;
            /** Format: int64 */
            runs: number;
            /**
             * Format: double
             * @description Of the runs that reported success or an error.
             */
            success_rate: number | null;
            /** Format: int64 */
            tokens: number;
            /** Format: int64 */
            tool_calls: number;
            /** Format: int64 */
            tool_errors: number;
            /** Format: double */
            tool_failure_rate: number | null;
            /**
             * Format: int64
             * @description Those that have ended with a health below 0.8.
             */
            unhealthy_runs: number;
            /**
             * Format: int64
             * @description Runs that used tokens of a model with no price.
             */
            unpriced_runs: number;
        };
        MergeRequest: {
            /** @description The ids of the other patterns. */
            patterns: string[];
        };
        ModelCall: {
            /** @description `bucket`, `run`, `judge:NAME`, or `trial:NAME` for a judge's dry run. */
            kind: string;
            model: string;
            /** @description `pending`, `accepted`, `rejected` or `failed`. */
            outcome: string;
            problem: string;
            /** @description Its id. */
            subject: string;
            time: components["schemas"]["Time"];
            /** Format: int64 */
            tokens: number;
        };
        NewEvaluation: {
            /** @description The person whose score it is. This needs the operator token. */
            by?: string | null;
            explanation?: string | null;
            /** @description Such as `pass` or `fail`. */
            label?: string | null;
            name: string;
            /** Format: double */
            score?: number | null;
        };
        NewIgnore: {
            /** @description Every agent unless given. */
            agent?: string | null;
            by?: string | null;
            /** @description Such as `7d`, or `forever`; 30 days unless given. */
            duration?: string | null;
            reason?: string | null;
            rule: string;
            /** @description Every tool unless given. */
            tool?: string | null;
        };
        NewReview: {
            by?: string | null;
            ignore?: components["schemas"]["IgnoreLike"] | null;
            note?: string | null;
            verdict: components["schemas"]["ReviewMark"];
        };
        NewSilence: {
            comment?: string;
            created_by?: string;
            /** @description Such as `30m` or `7d`; `2h` unless given. */
            duration?: string | null;
            /** @description Such as `["alertname=\"RunLoop\""]`. A map of labels to values is read too. */
            matchers: string[];
            starts_at?: components["schemas"]["Time"] | null;
        };
        NormalList: {
            next_cursor: string | null;
            /** @description By the agent's name. */
            normals: components["schemas"]["AgentNormal"][];
        };
        NormalReset: {
            agent: string;
        };
        Notice: {
            /** @description Such as `no_content` or `dropped_attributes`. */
            code: string;
            /** @description Names the setting to change. */
            message: string;
        };
        /** @description Something counted since the collector started. */
        Observation: components["schemas"]["Tally"] & {
            /** @description A signal, or a message. */
            detail: string;
            /** @description A service, a reason for refusal, or an agent. */
            subject: string;
        };
        Order: {
            action: components["schemas"]["Action"];
            /** @description Null in an order for a run. */
            agent: string | null;
            by: string;
            id: string;
            message: string | null;
            /** @description Null in an order for an agent. */
            run_id: string | null;
            time: components["schemas"]["Time"];
            /** @description In a `withdraw`, the id of the message. */
            withdraws: string | null;
        };
        /** @description Names a run or an agent, not both; a `withdraw` names neither. */
        OrderRequest: {
            action: components["schemas"]["Action"];
            agent?: string | null;
            /** @description Who orders it, for the record. */
            by?: string | null;
            /** @description For the agent. That of a pause or a stop lasts as long as the order does. */
            message?: string | null;
            /** @description With `withdraw`: the message. Otherwise, give the order only if this one is still in force. */
            order_id?: string | null;
            run_id?: string | null;
        };
        OrderedRun: {
            /** @description Null if it was never heard from. */
            agent: string | null;
            last_seen: components["schemas"]["Time"] | null;
            state: components["schemas"]["RunState"];
            title: string;
            trace_id: components["schemas"]["TraceId"] | null;
        };
        /**
         * @description How the run ended, as the agent itself reported it.
         * @enum {string}
         */
        Outcome: "running" | "success" | "error" | "incomplete";
        Overview: {
            /** @description The 100 busiest. */
            agents: components["schemas"]["AgentMeasures"][];
            /** @description The period of the same length before. */
            previous: components["schemas"]["Measures"];
            series: components["schemas"]["Measures"][];
            /**
             * Format: int64
             * @description When the period begins, in seconds since 1970. The first item of `series` may begin before.
             */
            since: number;
            /** @description When each item of `series` begins, in seconds since 1970. */
            times: number[];
            total: components["schemas"]["Measures"];
        };
        Pattern: components["schemas"]["Definition"] & components["schemas"]["PatternCounts"];
        /** @description Over the runs that were asked for. */
        PatternCounts: {
            agents: string[];
            /** Format: int64 */
            errors: number;
            /** @description The latest message. */
            example: string;
            /**
             * Format: int64
             * @description Those of the runs that ended in an error.
             */
            failed_runs: number;
            first_seen: components["schemas"]["Time"] | null;
            last_seen: components["schemas"]["Time"] | null;
            /** Format: int64 */
            runs: number;
            versions: string[];
        };
        PatternDetail: components["schemas"]["Pattern"] & {
            /** @description The 50 largest that its rules take. */
            buckets: components["schemas"]["BucketSummary"][];
            by_version: components["schemas"]["VersionAffected"][];
            /** @description One error from each of the latest 20 runs. */
            examples: components["schemas"]["ErrorExample"][];
            hours: components["schemas"]["ErrorsInHour"][];
            /** @description The patterns that were merged into it, as they would come back. */
            merged: components["schemas"]["Definition"][];
        };
        /** @description What is left out stays as it is. A new pattern needs `name` and `rules`. */
        PatternEdit: {
            /** @default null */
            category?: components["schemas"]["Category"] | null;
            /** @default null */
            name?: string | null;
            /** @default null */
            note?: string | null;
            /**
             * @description These replace the pattern's rules.
             * @default null
             */
            rules?: components["schemas"]["MatchRule"][] | null;
            /** @default null */
            state?: components["schemas"]["State"] | null;
        };
        PatternList: {
            /**
             * Format: int64
             * @description All errors of the runs asked for, whatever the state and category.
             */
            errors: number;
            /**
             * Format: int64
             * @description Those that belong to a pattern.
             */
            explained: number;
            /** @description The latest 720 hours that have errors, oldest first. */
            hours: components["schemas"]["ErrorsInHour"][];
            /** @description Null on the last page. */
            next_cursor: string | null;
            /** @description Those with most errors first. */
            patterns: components["schemas"]["Pattern"][];
            /** @description How many patterns there are on all pages. */
            total: number;
            /** @description The 50 largest buckets that belong to none. */
            unexplained: components["schemas"]["BucketSummary"][];
            /**
             * Format: int64
             * @description The runs that have one of the others.
             */
            unexplained_runs: number;
        };
        PatternMerge: {
            /** @description The pattern that it was merged into, which may since have been merged into another. */
            into: string;
            target_edited_at: components["schemas"]["Time"] | null;
            time: components["schemas"]["Time"];
        };
        /** @enum {string} */
        Phase: "perception" | "reasoning" | "action" | "memory" | "reflection";
        /** @description Its name, which is safe in a path, a URL and SQL. */
        Project: string;
        Prompt: {
            /** @description In order, the system prompt first. */
            messages: components["schemas"]["ChatMessage"][];
            reply: components["schemas"]["ChatMessage"][];
            /** @description Such as `temperature`. */
            settings: Record<string, unknown>;
            tools: components["schemas"]["ToolDefinition"][];
        };
        /** @description Three questions about a step. Null means that the trace does not show enough to say. */
        Quality: {
            correct: boolean | null;
            necessary: boolean | null;
            /** @description Why an answer is "no"; empty if none is. */
            reason: string;
            reasonable: boolean | null;
        };
        Question: {
            agent: string;
            arguments?: unknown;
            /** @description The model's id for the call, which ties it to its span. */
            call_id?: string | null;
            /** @description Runs that share it are turns of one conversation, and share the gate's memory. */
            conversation_id?: string | null;
            /** @description Its working folder, likewise. */
            folder?: string | null;
            /** @description The machine that the agent runs on, for the person who decides a hold. */
            host?: string | null;
            reasoning?: string | null;
            /** @description The trace id where there is one, else any name for the run. */
            run_id: string;
            span_id?: components["schemas"]["SpanId"] | null;
            tool: string;
            /** @description The user's latest words. */
            user_message?: string | null;
        };
        /** @description Who must allow one hold. */
        Quorum: {
            /** @description The person whose agent asks does not count. */
            not_by_owner: boolean;
            /**
             * Format: int32
             * @description This many different people.
             */
            people: number;
        };
        /** @description Never holds the receiver's URL. */
        ReceiverReport: {
            /** @description Why the last attempt failed. */
            error: string | null;
            /** @description `webhook`, `slack` or `alertmanager`. */
            kind: string;
            name: string;
            /** @description Alerts that wait to be sent. */
            queued: number;
            sent_at: components["schemas"]["Time"] | null;
        };
        Report: {
            arrivals: components["schemas"]["Observation"][];
            clickhouse_up: boolean;
            /** @description There is no ClickHouse to be up. */
            forwards_only: boolean;
            /** Format: int64 */
            journal_bytes: number;
            /** Format: double */
            lag_seconds: number;
            /** @description What agents leave out of their telemetry. */
            notices: components["schemas"]["Observation"][];
            /** Format: int64 */
            open_runs: number;
            /** @description What is wrong now, by part of the collector. */
            problems: {
                [key: string]: string;
            };
            refusals: components["schemas"]["Observation"][];
            /** Format: int64 */
            runs_seen: number;
            version: string;
        };
        RescanChange: {
            /** @description The rules of the findings that appear. */
            added: string[];
            after: components["schemas"]["RunSummary"];
            before: components["schemas"]["RunSummary"];
            /** @description The rules of the findings that go. */
            removed: string[];
        };
        RescanReply: components["schemas"]["Rescanned"] & {
            /** @description Call again with this until it is null. */
            next_cursor: string | null;
        };
        RescanRequest: {
            /** @default null */
            cursor?: string | null;
            /**
             * @description Only report. This needs no operator token.
             * @default false
             */
            dry_run?: boolean;
            /**
             * @default {
             *       "agent": null,
             *       "attribute": null,
             *       "bucket": null,
             *       "conversation": null,
             *       "daily": null,
             *       "ended_after": null,
             *       "ended_by": null,
             *       "environment": null,
             *       "evaluation": null,
             *       "failed_evaluation": null,
             *       "failed_tool": null,
             *       "flag": null,
             *       "id": null,
             *       "last_id": null,
             *       "match": null,
             *       "max_health": null,
             *       "min_risk": null,
             *       "model": null,
             *       "outcome": null,
             *       "pattern": null,
             *       "prompt_version": null,
             *       "q": null,
             *       "rule": null,
             *       "service": null,
             *       "since": null,
             *       "slower_than": null,
             *       "source": null,
             *       "tag": null,
             *       "tenant": null,
             *       "tool": null,
             *       "tool_path": null,
             *       "until": null,
             *       "user": null,
             *       "version": null
             *     }
             */
            filter?: components["schemas"]["RunFilter"];
        };
        Rescanned: {
            changes: components["schemas"]["RescanChange"][];
            scanned: number;
            /** @description Runs whose spans or content have expired, or that are too large. They keep their verdicts. */
            skipped: number;
        };
        Review: {
            by: string;
            finding_id: components["schemas"]["SpanId"];
            note: string;
            time: components["schemas"]["Time"];
            verdict: components["schemas"]["ReviewMark"];
        };
        /** @enum {string} */
        ReviewMark: "acknowledged" | "false" | "open";
        Reviewed: components["schemas"]["Review"] & {
            ignore: components["schemas"]["Ignore"] | null;
        };
        /** @enum {string} */
        RuleKind: "finding" | "event" | "threshold" | "drift" | "sql" | "collector";
        RuleReport: {
            /** @description In words, such as `success_rate < 80% over 15m by agent`. */
            condition: string;
            /** @description Why its last evaluation failed. */
            error: string | null;
            evaluated_at: components["schemas"]["Time"] | null;
            kind: components["schemas"]["RuleKind"];
            /** @description The labels that its alerts can have, but for those that are a query's columns. */
            label_names: string[];
            labels: {
                [key: string]: string;
            };
            name: string;
            /** @description `default`, or the rule's file. */
            origin: string;
            runbook_url: string;
            severity: components["schemas"]["Severity"];
        };
        Ruling: {
            /** @description With `allow`: a JSON object to call the tool with instead. */
            arguments?: unknown;
            /** @description Who decides. With a named token or a sign-in, it is only a note in the audit log. */
            by?: string | null;
            /** @description `allow` or `deny`. */
            decision: components["schemas"]["Decision"];
            /** @description For the agent. */
            message?: string | null;
        };
        Run: components["schemas"]["RunSummary"] & {
            /** @description The agent's last word. */
            answer: string | null;
            /** @description Why the run failed, if its outcome is `error`. */
            error_message: string | null;
            evaluations: components["schemas"]["Evaluation"][];
            findings: components["schemas"]["Finding"][];
            folder: string | null;
            health_parts: components["schemas"]["HealthPart"][];
            /** @description The machine that the agent ran on, and its working directory. */
            host: string | null;
            /** @description What is missing from the telemetry, and how to get it. */
            notices: components["schemas"]["Notice"][];
            root_span_id: components["schemas"]["SpanId"] | null;
            /** @description In order of start time, then id. */
            steps: components["schemas"]["Step"][];
            system_prompt: string | null;
            /** @description The user's request. */
            task: string | null;
            /** @description The tools that the model was offered, by name. */
            tools: components["schemas"]["ToolDefinition"][];
            touched: components["schemas"]["Touched"];
            waste: components["schemas"]["Waste"];
        };
        /** @description Which runs. An empty value is no filter. */
        RunFilter: {
            /**
             * @description Runs of this agent
             * @default null
             */
            agent?: string | null;
            /**
             * @description Runs in which a span, an event or their resource has this attribute
             * @default null
             */
            attribute?: string | null;
            /**
             * @description Runs with an error of this bucket, by its id
             * @default null
             */
            bucket?: string | null;
            /**
             * @description Runs of this conversation or session id
             * @default null
             */
            conversation?: string | null;
            /**
             * @description Started within this long of the time of day of `since`, such as 6h
             * @default null
             */
            daily?: string | null;
            /**
             * @description Finished after: a time, a date, or an age such as 2h
             * @default null
             */
            ended_after?: string | null;
            /**
             * @description Finished at or before: a time, a date, or an age such as 2h
             * @default null
             */
            ended_by?: string | null;
            /**
             * @description Runs in this environment, such as production
             * @default null
             */
            environment?: string | null;
            /**
             * @description Runs with an evaluation of this name, or `any`
             * @default null
             */
            evaluation?: string | null;
            /**
             * @description Runs that failed the evaluation of this name, or `any`
             * @default null
             */
            failed_evaluation?: string | null;
            /**
             * @description Runs in which a call of this tool failed, or `any`
             * @default null
             */
            failed_tool?: string | null;
            /**
             * @description A kind of finding, such as risk or loop, or `any`
             * @default null
             */
            flag?: string | null;
            /**
             * @description The start of a trace id
             * @default null
             */
            id?: string | null;
            /**
             * @description A sample: the runs whose trace id has a hash no higher than this one's
             * @default null
             */
            last_id?: string | null;
            /**
             * @description Matchers on labels, as in alert rules, with commas between them: environment!="staging",version=""
             * @default null
             */
            match?: string | null;
            /**
             * @description Below this health, 0 to 1
             * @default null
             */
            max_health?: string | null;
            /**
             * @description At least this risk, 0 to 100
             * @default null
             */
            min_risk?: string | null;
            /**
             * @description Runs with this model
             * @default null
             */
            model?: string | null;
            /**
             * @description running, success, error, incomplete, or `finished` for the last three
             * @default null
             */
            outcome?: string | null;
            /**
             * @description Runs with an error of this pattern, by its id or the start of it; `none` for one that no pattern explains
             * @default null
             */
            pattern?: string | null;
            /**
             * @description Runs with this prompt version
             * @default null
             */
            prompt_version?: string | null;
            /**
             * @description Text anywhere in the run's messages, arguments, results or errors, in any letter case
             * @default null
             */
            q?: string | null;
            /**
             * @description Runs with a finding of this rule
             * @default null
             */
            rule?: string | null;
            /**
             * @description Runs of this service
             * @default null
             */
            service?: string | null;
            /**
             * @description Started at or after: a time, a date, or an age such as 2h
             * @default null
             */
            since?: string | null;
            /**
             * @description Took longer than this, such as 30s or 2m
             * @default null
             */
            slower_than?: string | null;
            /**
             * @description live, import or demo
             * @default null
             */
            source?: string | null;
            /**
             * @description Runs with this tag
             * @default null
             */
            tag?: string | null;
            /**
             * @description Runs of this tenant id
             * @default null
             */
            tenant?: string | null;
            /**
             * @description Runs that called this tool
             * @default null
             */
            tool?: string | null;
            /**
             * @description Finished runs whose `path_id` starts with one of these, with dots between them
             * @default null
             */
            tool_path?: string | null;
            /**
             * @description Started before: a time, a date, or an age such as 2h
             * @default null
             */
            until?: string | null;
            /**
             * @description Runs of this user id
             * @default null
             */
            user?: string | null;
            /**
             * @description Runs of this version of the agent
             * @default null
             */
            version?: string | null;
        };
        RunPage: {
            /** @description With `columns`: by trace id, the values of each. */
            columns?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            /** @description With `q`: by trace id, the text where it was found. */
            matches?: {
                [key: string]: string;
            };
            /** @description Null on the last page. */
            next_cursor: string | null;
            runs: components["schemas"]["RunSummary"][];
        };
        /** @enum {string} */
        RunState: "active" | "silent" | "finished";
        /** @description What a list of runs shows. Texts that the agent did not send are empty. */
        RunSummary: components["schemas"]["Usage"] & {
            /** @description The outermost agent's name, else `service.name`. */
            agent: string;
            conversation_id: string;
            /** @description Other calls have no price, so the run cost at least that. */
            cost_partial: boolean;
            /**
             * Format: double
             * @description Of the calls whose price is known; null if none is.
             */
            cost_usd: number | null;
            /** Format: double */
            duration_ms: number;
            end_time: components["schemas"]["Time"];
            environment: string;
            /** @description The kinds of the findings that are warnings or worse. */
            flags: components["schemas"]["FindingKind"][];
            /**
             * Format: double
             * @description 0 to 1; below 0.8 is unhealthy.
             */
            health: number;
            /** Format: int32 */
            llm_calls: number;
            /** @description The model that answered most calls. */
            model: string;
            outcome: components["schemas"]["Outcome"];
            prompt_version: string;
            /**
             * Format: int32
             * @description The highest risk of a step; null if nothing could be assessed.
             */
            risk: number | null;
            service: string;
            source: components["schemas"]["Source"];
            start_time: components["schemas"]["Time"];
            /** Format: int32 */
            step_count: number;
            tenant: string;
            /** @description The start of the task, on one line. */
            title: string;
            /** Format: int32 */
            tool_calls: number;
            /** Format: int32 */
            tool_errors: number;
            trace_id: components["schemas"]["TraceId"];
            /**
             * Format: int32
             * @description Tool calls whose arguments or result were not exported, or that were not understood.
             */
            unassessed_steps: number;
            user: string;
            /** @description `gen_ai.agent.version`, else `service.version`. */
            version: string;
        };
        RunView: components["schemas"]["Run"] & {
            /** @description The last 1,000 of the gate and of operators, and the orders to its whole agent, oldest first. */
            decisions: components["schemas"]["DecisionEntry"][];
            /** @description What people have said of its findings. */
            reviews: components["schemas"]["Review"][];
        };
        /** @description A turn in a coding agent's session file. */
        SessionTurn: {
            conversation: string;
            end: components["schemas"]["Time"];
            start: components["schemas"]["Time"];
            /** @description The id that an import would give it. */
            trace_id: components["schemas"]["TraceId"];
        };
        /**
         * @description From `warning` up, a finding's kind appears among its run's flags.
         * @enum {string}
         */
        Severity: "info" | "warning" | "high" | "critical";
        Side: {
            /** @description How many were compared. */
            runs: number;
            /** @description The console's list of them, if there are any. Its query also works on `/api/v1/runs`. */
            runs_path: string | null;
            /** @description A label's value, or FROM..TO. Null if there is none to take by default. */
            value: string | null;
        };
        /** @description Keeps the alerts that it matches from being sent. They are still recorded. */
        Silence: {
            comment: string;
            created_by: string;
            ends_at: components["schemas"]["Time"];
            id: string;
            /** @description All must hold, such as `alertname="RunLoop"` and `agent=~"support-.*"`. */
            matchers: string[];
            starts_at: components["schemas"]["Time"];
            updated_at: components["schemas"]["Time"];
        };
        SilenceList: {
            /** @description Null on the last page. */
            next_cursor: string | null;
            silences: components["schemas"]["ListedSilence"][];
        };
        SilencePreview: {
            /** @description How many active alerts it would cover, up to 5,000. */
            covers: number;
            /** @description The gravest few of them. */
            examples: components["schemas"]["Alert"][];
            /** @description Why it may not do what was meant. */
            note: string | null;
        };
        /** @enum {string} */
        Source: "live" | "import" | "demo";
        /** @description 16 lower-case hex digits. */
        SpanId: string;
        /** @description The priced model calls of some runs. */
        Spend: components["schemas"]["Usage"] & {
            /** Format: int64 */
            calls: number;
            /** Format: double */
            cost_usd: number;
            /** Format: int64 */
            runs: number;
        };
        Spending: {
            last_call: components["schemas"]["Time"] | null;
            /**
             * Format: int64
             * @description In the last 24 hours.
             */
            tokens_spent: number;
        };
        SqlRequest: {
            query: string;
        };
        /** @enum {string} */
        State: "open" | "ignored" | "fixed";
        Step: components["schemas"]["Usage"] & {
            /** @description The sub-agent that took the step; null for the run's own agent. */
            agent: string | null;
            /** @description The JSON that the model asked for, or a string if that was not JSON. Null if not exported. */
            arguments: unknown;
            /** @description The stack cut the arguments short, or exported only some of them. */
            arguments_cut: boolean;
            call_id: string | null;
            /** @description What a guarded tool really got, where `arguments` gives the model's version of that. */
            called_with: unknown;
            /** @description What an operator had the tool run with instead. The verdicts are then on these. */
            changed_arguments: unknown;
            /** @description The cost is the stack's own figure, not one worked out from tokens. */
            cost_reported: boolean;
            /**
             * Format: double
             * @description Null if the price is unknown.
             */
            cost_usd: number | null;
            /** @description The gate, a hook or the user stopped the call, so it did not run. Any result is the denial. */
            denied: boolean;
            end_time: components["schemas"]["Time"];
            /** @description The call itself failed. */
            error: boolean;
            error_message: string | null;
            error_type: string | null;
            finish_reason: string | null;
            /** @description The call went through one of our SDKs, so the gate and a replay can stand in its way. */
            guarded: boolean;
            /**
             * @description Unique in the run and the same in every revision. It is `span_id` for a step that has a
             *     span to itself, and a hash for one read from messages, events or logs.
             */
            id: components["schemas"]["SpanId"];
            /** @description What the agent declared with `spanwarden.tool.idempotent`. */
            idempotent: boolean | null;
            kind: components["schemas"]["StepKind"];
            model: string | null;
            /** @description A tool's own name, a sub-agent's name, or the model that was called. */
            name: string;
            parent_id: components["schemas"]["SpanId"] | null;
            phase: components["schemas"]["Phase"];
            provider: string | null;
            quality: components["schemas"]["Quality"];
            /** @description The model's thinking. On a tool call, that of the model call which asked for it. */
            reasoning: string | null;
            /**
             * Format: int32
             * @description On a model call, the tool calls that it asked for.
             */
            requested_calls: number;
            /** @description Those of them that its reply shows, in the model's order. */
            requests: components["schemas"]["ToolRequest"][];
            /** @description A tool's result out of its envelope, or a model's reply. Null if not exported. */
            result: string | null;
            /**
             * Format: int32
             * @description 0 to 100; null if the step was not assessed.
             */
            risk: number | null;
            /** @description Its start was announced and its span has not arrived. */
            running: boolean;
            /** @description The span that described the step. */
            span_id: components["schemas"]["SpanId"];
            start_time: components["schemas"]["Time"];
            tool_kind: components["schemas"]["ToolKind"] | null;
            /** @description What the user said since the previous model call, the task aside. */
            user_messages: string[];
        };
        StepDiff: {
            /** @description Null unless the step edits a file. */
            diff: string | null;
        };
        /** @enum {string} */
        StepKind: "llm" | "tool" | "embedding" | "retrieval" | "memory" | "reflection" | "agent" | "step";
        StepPrompt: components["schemas"]["Prompt"] & {
            /** @description What a retrieval found. */
            documents: components["schemas"]["Document"][];
            previous_run: components["schemas"]["TraceId"] | null;
            previous_step: components["schemas"]["SpanId"] | null;
        };
        /** @description A step of any run. */
        StepRef: {
            step_id: components["schemas"]["SpanId"];
            trace_id: components["schemas"]["TraceId"];
        };
        StepTelemetry: {
            attributes: {
                [key: string]: unknown;
            };
            events: components["schemas"]["Happening"][];
            /** @description The first 1,000. */
            logs: components["schemas"]["Happening"][];
            resource: {
                [key: string]: unknown;
            };
            scope: string;
            /** @description Null for a step that was read from log records. */
            span_name: string | null;
        };
        /** @description Whose data. */
        Subject: {
            /** @description A trace id, or the name by which the gate knows a run. */
            run: string;
        } | {
            conversation: string;
        } | {
            user: string;
        } | {
            tenant: string;
        };
        Suggestion: {
            agent: string;
            /**
             * Format: int64
             * @description In the last 30 days.
             */
            approvals: number;
            /** Format: int64 */
            false_alarms: number;
            rule: string;
            /** @description Null for a finding about a whole run. */
            tool: string | null;
        };
        Table: {
            columns: components["schemas"]["Column"][];
            rows: Record<string, unknown>[];
        };
        Tally: {
            /** Format: int64 */
            count: number;
            last_seen: components["schemas"]["Time"];
        };
        TestReply: {
            results: components["schemas"]["TestResult"][];
        };
        TestRequest: {
            /**
             * @description Every receiver unless given.
             * @default null
             */
            receiver?: string | null;
        };
        TestResult: {
            /** @description Null if it took the message. */
            error: string | null;
            receiver: string;
        };
        /**
         * Format: date-time
         * @description An instant, written as RFC 3339.
         */
        Time: string;
        ToolDefinition: {
            /** @description What the tool's author told the model about it. */
            description: string | null;
            destructive: boolean | null;
            idempotent: boolean | null;
            name: string;
            open_world: boolean | null;
            /** @description The JSON Schema of its arguments. */
            parameters: unknown;
            /** @description This and the next three are MCP's annotations: the server's own word, null if it gave none. */
            read_only: boolean | null;
        };
        /**
         * @description What a tool does, inferred from its name and arguments unless the config says.
         * @enum {string}
         */
        ToolKind: "shell" | "sql" | "file_edit" | "http" | "code" | "payment" | "message" | "read_only" | "write" | "unknown";
        /** @description A tool call as the model asked for it, which the agent may have changed or left undone. */
        ToolRequest: {
            arguments: unknown;
            call_id: string | null;
            name: string;
            step: components["schemas"]["SpanId"] | null;
        };
        Touched: {
            files: string[];
            hosts: string[];
            /** @description The domains of the mail addresses and hosts that something was sent to. */
            recipients: string[];
            tables: string[];
        };
        /** @description 32 lower-case hex digits. */
        TraceId: string;
        Transcript: {
            /** @description Null on the last page. */
            next_cursor: string | null;
            /** @description Oldest first. */
            turns: components["schemas"]["TranscriptTurn"][];
        };
        TranscriptLine: {
            text: string;
            /** @enum {string} */
            type: "user";
        } | {
            text: string;
            /** @enum {string} */
            type: "assistant";
        } | {
            denied: boolean;
            error: boolean;
            gist: string;
            name: string;
            step_id: components["schemas"]["SpanId"];
            /** @enum {string} */
            type: "call";
        };
        TranscriptTurn: components["schemas"]["RunSummary"] & {
            error_message: string | null;
            /** @description The latest of each name. */
            evaluations: components["schemas"]["Evaluation"][];
            /** @description Warnings and worse, but for false alarms. The first of a finding's `steps` is where it happened. */
            findings: components["schemas"]["Finding"][];
            /** @description What was said and done, in order. A text is cut at 32 KiB. */
            lines: components["schemas"]["TranscriptLine"][];
            /** @description Calls beyond the first 200, which are left out unless they have a finding. */
            more_calls: number;
        };
        TrialAnswer: {
            /** @description Null if the model could not tell. */
            failed: boolean | null;
            /** @description Null if nobody has scored the run. */
            people_failed: boolean | null;
            reason: string;
            step_id: components["schemas"]["SpanId"] | null;
            trace_id: components["schemas"]["TraceId"];
        };
        TrialRequest: {
            /**
             * @description The evaluation to compare with, in place of the scores that people gave in the console
             * @default null
             */
            against?: string | null;
            /**
             * @description How many runs to ask about: 20 unless given, and at most 200
             * @default null
             */
            runs?: number | null;
        };
        /**
         * @description Shares (0 to 1), scores and counts a run are means over runs. The others are medians.
         * @enum {string}
         */
        Unit: "share" | "per_run" | "tokens" | "bytes" | "milliseconds" | "dollars" | "score";
        UnneededStep: {
            reason: string;
            step_id: components["schemas"]["SpanId"];
            tool: string;
        };
        /** @description Token counts. Input includes cached and cache-write tokens; output includes reasoning. */
        Usage: {
            /** Format: int64 */
            cache_write_tokens: number;
            /** Format: int64 */
            cached_input_tokens: number;
            /** Format: int64 */
            input_tokens: number;
            /** Format: int64 */
            output_tokens: number;
            /** Format: int64 */
            reasoning_tokens: number;
        };
        VersionAffected: {
            agent: string;
            /** Format: int64 */
            errors: number;
            first_seen: components["schemas"]["Time"];
            last_seen: components["schemas"]["Time"];
            /** Format: int64 */
            runs: number;
            version: string;
        };
        Waste: {
            /** Format: double */
            cost_usd: number | null;
            /** Format: double */
            duration_ms: number;
            /** Format: int32 */
            steps: number;
            /** Format: int64 */
            tokens: number;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type Action = components['schemas']['Action'];
export type Advice = components['schemas']['Advice'];
export type AdviceLevel = components['schemas']['AdviceLevel'];
export type AgentMeasures = components['schemas']['AgentMeasures'];
export type AgentNormal = components['schemas']['AgentNormal'];
export type AgentRuns = components['schemas']['AgentRuns'];
export type Agreement = components['schemas']['Agreement'];
export type Alert = components['schemas']['Alert'];
export type AlertList = components['schemas']['AlertList'];
export type AlertSetup = components['schemas']['AlertSetup'];
export type AlertState = components['schemas']['AlertState'];
export type Answer = components['schemas']['Answer'];
export type Assessment = components['schemas']['Assessment'];
export type Attention = components['schemas']['Attention'];
export type AuditEntry = components['schemas']['AuditEntry'];
export type AuditPage = components['schemas']['AuditPage'];
export type Author = components['schemas']['Author'];
export type Backtest = components['schemas']['Backtest'];
export type BacktestReply = components['schemas']['BacktestReply'];
export type BacktestRequest = components['schemas']['BacktestRequest'];
export type Behaviour = components['schemas']['Behaviour'];
export type BehaviourList = components['schemas']['BehaviourList'];
export type Brief = components['schemas']['Brief'];
export type BriefRecording = components['schemas']['BriefRecording'];
export type Bucket = components['schemas']['Bucket'];
export type BucketSummary = components['schemas']['BucketSummary'];
export type By = components['schemas']['By'];
export type CallResult = components['schemas']['CallResult'];
export type Category = components['schemas']['Category'];
export type Causes = components['schemas']['Causes'];
export type Change = components['schemas']['Change'];
export type ChatMessage = components['schemas']['ChatMessage'];
export type ChatPart = components['schemas']['ChatPart'];
export type Column = components['schemas']['Column'];
export type Comparison = components['schemas']['Comparison'];
export type ControlList = components['schemas']['ControlList'];
export type Conversation = components['schemas']['Conversation'];
export type ConversationList = components['schemas']['ConversationList'];
export type CostChange = components['schemas']['CostChange'];
export type CostReport = components['schemas']['CostReport'];
export type DashboardEntry = components['schemas']['DashboardEntry'];
export type DashboardList = components['schemas']['DashboardList'];
export type Decision = components['schemas']['Decision'];
export type DecisionEntry = components['schemas']['DecisionEntry'];
export type DecisionList = components['schemas']['DecisionList'];
export type Definition = components['schemas']['Definition'];
export type Document = components['schemas']['Document'];
export type Drifted = components['schemas']['Drifted'];
export type Drifts = components['schemas']['Drifts'];
export type Endpoints = components['schemas']['Endpoints'];
export type EraseRequest = components['schemas']['EraseRequest'];
export type Erased = components['schemas']['Erased'];
export type ErrorExample = components['schemas']['ErrorExample'];
export type ErrorReply = components['schemas']['ErrorReply'];
export type ErrorsInHour = components['schemas']['ErrorsInHour'];
export type Evaluation = components['schemas']['Evaluation'];
export type Experience = components['schemas']['Experience'];
export type Finding = components['schemas']['Finding'];
export type FindingKind = components['schemas']['FindingKind'];
export type Habit = components['schemas']['Habit'];
export type HabitKind = components['schemas']['HabitKind'];
export type Happening = components['schemas']['Happening'];
export type HealthPart = components['schemas']['HealthPart'];
export type Hold = components['schemas']['Hold'];
export type HoldList = components['schemas']['HoldList'];
export type HoldReply = components['schemas']['HoldReply'];
export type Ignore = components['schemas']['Ignore'];
export type IgnoreLike = components['schemas']['IgnoreLike'];
export type IgnoreList = components['schemas']['IgnoreList'];
export type IgnoreScope = components['schemas']['IgnoreScope'];
export type IgnoredCall = components['schemas']['IgnoredCall'];
export type ImportReply = components['schemas']['ImportReply'];
export type Inspection = components['schemas']['Inspection'];
export type InspectionReview = components['schemas']['InspectionReview'];
export type InspectionRound = components['schemas']['InspectionRound'];
export type JudgeList = components['schemas']['JudgeList'];
export type JudgeState = components['schemas']['JudgeState'];
export type JudgeTrial = components['schemas']['JudgeTrial'];
export type LabelValue = components['schemas']['LabelValue'];
export type Labeller = components['schemas']['Labeller'];
export type Labels = components['schemas']['Labels'];
export type ListedOrder = components['schemas']['ListedOrder'];
export type ListedSilence = components['schemas']['ListedSilence'];
export type MatchRule = components['schemas']['MatchRule'];
export type Me = components['schemas']['Me'];
export type Measure = components['schemas']['Measure'];
export type Measures = components['schemas']['Measures'];
export type MergeRequest = components['schemas']['MergeRequest'];
export type ModelCall = components['schemas']['ModelCall'];
export type NewEvaluation = components['schemas']['NewEvaluation'];
export type NewIgnore = components['schemas']['NewIgnore'];
export type NewReview = components['schemas']['NewReview'];
export type NewSilence = components['schemas']['NewSilence'];
export type NormalList = components['schemas']['NormalList'];
export type NormalReset = components['schemas']['NormalReset'];
export type Notice = components['schemas']['Notice'];
export type Observation = components['schemas']['Observation'];
export type Order = components['schemas']['Order'];
export type OrderRequest = components['schemas']['OrderRequest'];
export type OrderedRun = components['schemas']['OrderedRun'];
export type Outcome = components['schemas']['Outcome'];
export type Overview = components['schemas']['Overview'];
export type Pattern = components['schemas']['Pattern'];
export type PatternCounts = components['schemas']['PatternCounts'];
export type PatternDetail = components['schemas']['PatternDetail'];
export type PatternEdit = components['schemas']['PatternEdit'];
export type PatternList = components['schemas']['PatternList'];
export type PatternMerge = components['schemas']['PatternMerge'];
export type Phase = components['schemas']['Phase'];
export type Project = components['schemas']['Project'];
export type Prompt = components['schemas']['Prompt'];
export type Quality = components['schemas']['Quality'];
export type Question = components['schemas']['Question'];
export type Quorum = components['schemas']['Quorum'];
export type ReceiverReport = components['schemas']['ReceiverReport'];
export type Report = components['schemas']['Report'];
export type RescanChange = components['schemas']['RescanChange'];
export type RescanReply = components['schemas']['RescanReply'];
export type RescanRequest = components['schemas']['RescanRequest'];
export type Rescanned = components['schemas']['Rescanned'];
export type Review = components['schemas']['Review'];
export type ReviewMark = components['schemas']['ReviewMark'];
export type Reviewed = components['schemas']['Reviewed'];
export type RuleKind = components['schemas']['RuleKind'];
export type RuleReport = components['schemas']['RuleReport'];
export type Ruling = components['schemas']['Ruling'];
export type Run = components['schemas']['Run'];
export type RunFilter = components['schemas']['RunFilter'];
export type RunPage = components['schemas']['RunPage'];
export type RunState = components['schemas']['RunState'];
export type RunSummary = components['schemas']['RunSummary'];
export type RunView = components['schemas']['RunView'];
export type SessionTurn = components['schemas']['SessionTurn'];
export type Severity = components['schemas']['Severity'];
export type Side = components['schemas']['Side'];
export type Silence = components['schemas']['Silence'];
export type SilenceList = components['schemas']['SilenceList'];
export type SilencePreview = components['schemas']['SilencePreview'];
export type Source = components['schemas']['Source'];
export type SpanId = components['schemas']['SpanId'];
export type Spend = components['schemas']['Spend'];
export type Spending = components['schemas']['Spending'];
export type SqlRequest = components['schemas']['SqlRequest'];
export type State = components['schemas']['State'];
export type Step = components['schemas']['Step'];
export type StepDiff = components['schemas']['StepDiff'];
export type StepKind = components['schemas']['StepKind'];
export type StepPrompt = components['schemas']['StepPrompt'];
export type StepRef = components['schemas']['StepRef'];
export type StepTelemetry = components['schemas']['StepTelemetry'];
export type Subject = components['schemas']['Subject'];
export type Suggestion = components['schemas']['Suggestion'];
export type Table = components['schemas']['Table'];
export type Tally = components['schemas']['Tally'];
export type TestReply = components['schemas']['TestReply'];
export type TestRequest = components['schemas']['TestRequest'];
export type TestResult = components['schemas']['TestResult'];
export type Time = components['schemas']['Time'];
export type ToolDefinition = components['schemas']['ToolDefinition'];
export type ToolKind = components['schemas']['ToolKind'];
export type ToolRequest = components['schemas']['ToolRequest'];
export type Touched = components['schemas']['Touched'];
export type TraceId = components['schemas']['TraceId'];
export type Transcript = components['schemas']['Transcript'];
export type TranscriptLine = components['schemas']['TranscriptLine'];
export type TranscriptTurn = components['schemas']['TranscriptTurn'];
export type TrialAnswer = components['schemas']['TrialAnswer'];
export type TrialRequest = components['schemas']['TrialRequest'];
export type Unit = components['schemas']['Unit'];
export type UnneededStep = components['schemas']['UnneededStep'];
export type Usage = components['schemas']['Usage'];
export type VersionAffected = components['schemas']['VersionAffected'];
export type Waste = components['schemas']['Waste'];
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
