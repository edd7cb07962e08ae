;; The variables that Emacs's library expects its runtime to define, by what they may hold.
;; A bare name starts as nil.  One that a crate has defined keeps its value.

(any
 after-change-functions after-delete-frame-functions after-init-time after-insert-file-functions
 after-load-alist ambiguous-width-chars auto-composition-emoji-eligible-codepoints auto-composition-function
 (auto-composition-mode t) auto-fill-chars (auto-hscroll-mode t) (auto-resize-tab-bars t)
 (auto-resize-tool-bars t) auto-save-include-big-deletions auto-save-list-file-name (auto-save-timeout 30)
 auto-save-visited-file-name before-change-functions before-init-time blink-cursor-alist
 buffer-access-fontified-property buffer-access-fontify-functions buffer-list-update-hook build-files
 byte-boolean-vars (bytecomp-version-regexp "^;;;.\\(?:in Emacs version\\|bytecomp version FSF\\)")
 dbus-compiled-version dbus-debug dbus-runtime-version
 change-major-mode-hook char-code-property-alist char-property-alias-alist char-script-table char-width-table
 charset-list charset-map-path charset-revision-table clear-message-function clone-indirect-buffer-hook
 code-conversion-map-vector
 (coding-category-list (coding-category-utf-8 coding-category-iso-7 coding-category-charset coding-category-iso-7-else coding-category-iso-8-else coding-category-emacs-mule coding-category-raw-text coding-category-iso-7-tight coding-category-iso-8-1 coding-category-iso-8-2 coding-category-utf-8-auto coding-category-utf-8-sig coding-category-utf-16-auto coding-category-utf-16-be coding-category-utf-16-le coding-category-utf-16-be-nosig coding-category-utf-16-le-nosig coding-category-sjis coding-category-big5 coding-category-ccl coding-category-undecided))
 coding-system-alist coding-system-for-read coding-system-for-write coding-system-list
 combine-after-change-calls command-debug-status (command-error-function command-error-default-function)
 command-history command-line-args (comment-use-syntax-ppss t) completion-ignored-extensions
 completion-regexp-list
 (compose-chars-after-function compose-chars-after)
 composition-function-table configure-info-directory
 (ctags-program-name "ctags") current-iso639-language current-key-remap-sequence current-load-list
 current-minibuffer-command current-prefix-arg data-directory debug-ignored-errors debug-on-error
 (debug-on-event sigusr2) debug-on-message debug-on-signal (debugger debug-early)
 default-file-name-coding-system default-frame-alist default-frame-scroll-bars default-minibuffer-frame
 default-process-coding-system default-text-properties defining-kbd-macro delayed-warnings-list
 delete-frame-functions delete-terminal-functions describe-bindings-check-shadowing-in-ranges
 disable-point-adjustment (display-line-numbers-current-absolute t) display-monitors-changed-functions
 (display-pixels-per-inch 72.0) doc-directory (double-click-time 500) dump-mode dynamic-library-alist
 dynamic-library-suffixes (ebrowse-program-name "ebrowse") echo-area-clear-hook
 (echo-keystrokes 1) (emacs-copyright "Copyright (C) 2025 Free Software Foundation, Inc.") emacs-version
 (emacsclient-program-name "emacsclient") emulation-mode-map-alists (enable-character-translation t)
 enable-disabled-menus-and-buttons (eol-mnemonic-dos "\\") (eol-mnemonic-mac "/")
 (eol-mnemonic-undecided ":") (eol-mnemonic-unix ":") (etags-program-name "etags") eval-buffer-list
 exec-directory exec-path (exec-suffixes ("")) executing-kbd-macro face--new-frame-defaults
 (face-default-stipple "gray3") (face-font-lax-matched-attributes t) face-font-rescale-alist
 face-ignored-fonts face-remapping-alist features file-coding-system-alist file-name-coding-system
 file-name-handler-alist find-word-boundary-function-table first-change-hook float-output-format
 focus-follows-mouse font-ccl-encoder-alist font-encoding-alist (font-log t)
 (font-slant-table [[0 reverse-oblique ro] [10 reverse-italic ri] [100 normal r unspecified] [200 italic i ot] [210 oblique o]])
 (font-weight-table [[0 thin] [40 ultra-light ultralight extra-light extralight] [50 light] [55 semi-light semilight demilight] [80 regular normal unspecified book] [100 medium] [180 semi-bold semibold demibold demi-bold demi] [200 bold] [205 extra-bold extrabold ultra-bold ultrabold] [210 black heavy] [250 ultra-heavy ultraheavy]])
 (font-width-table [[50 ultra-condensed ultracondensed] [63 extra-condensed extracondensed] [75 condensed compressed narrow] [87 semi-condensed semicondensed demicondensed] [100 normal medium regular unspecified] [113 semi-expanded semiexpanded demiexpanded] [125 expanded] [150 extra-expanded extraexpanded] [200 ultra-expanded ultraexpanded wide]])
 fontification-functions (frame-alpha-lower-limit 20) (frame-inhibit-implied-resize (tab-bar-lines))
 (frame-internal-parameters (name parent-id window-id outer-window-id))
 frame-size-history
 (frame-title-format (multiple-frames "%b" ("" "%b - GNU Emacs at " system-name)))
 function-key-map (gc-cons-percentage 1.0)
 (gc-elapsed 0.0) global-disable-point-adjustment global-mode-string glyph-table glyphless-char-display
 (help-char 8) help-event-list help-form (hexl-program-name "hexl") (history-add-new-input t)
 (history-length 100) (hourglass-delay 1) (hscroll-step 0)
 (icon-title-format (multiple-frames "%b" ("" "%b - GNU Emacs at " system-name)))
 (iconify-child-frame iconify-top-level) inhibit-changing-match-data inhibit-debugger
 inhibit-field-text-motion inhibit-file-name-handlers inhibit-file-name-operation inhibit-modification-hooks
 (inhibit-point-motion-hooks t) inhibit-quit inhibit-read-only inhibit-redisplay initial-environment
 initial-window-system input-decode-map (input-method-function list) input-method-previous-message
 installation-directory internal--daemon-sockname (internal--top-level-message "Back to top level")
 internal-doc-file-name internal-make-interpreted-closure-function
 (interrupt-process-functions (internal-default-interrupt-process)) invocation-directory invocation-name
 kbd-macro-termination-hook key-translation-map keyboard-translate-table kill-buffer-query-functions
 kill-emacs-hook last-code-conversion-error last-coding-system-used last-command last-command-event
 last-event-device last-event-frame last-input-event last-kbd-macro last-nonmenu-event last-prefix-arg
 last-repeatable-command latin-extra-code-table line-number-display-limit load-file-name
 load-file-rep-suffixes load-history load-path (load-read-function read) load-source-file-function
 load-suffixes load-true-file-name local-function-key-map locale-coding-system (long-line-threshold 50000)
 lread--unescaped-character-literals macroexp--dynvars (make-cursor-line-fully-visible t)
 (make-pointer-invisible t) (mark-even-if-inactive t) (max-lisp-eval-depth 1600)
 (max-mini-window-height 0.25) (maximum-scroll-margin 0.25) memory-full memory-signal-data
 menu-bar-final-items menu-bar-mode menu-bar-update-hook (menu-prompt-more-char 32) menu-updating-frame
 (message-log-max 1000) (messages-buffer-name "*Messages*") (meta-prefix-char 27)
 minibuffer-completing-file-name minibuffer-completion-confirm minibuffer-completion-predicate
 minibuffer-completion-table minibuffer-exit-hook (minibuffer-follows-selected-frame t) minibuffer-help-form
 minibuffer-history-position minibuffer-history-variable minibuffer-local-map (minibuffer-message-timeout 2)
 (minibuffer-prompt-properties (read-only t)) minibuffer-scroll-window minibuffer-setup-hook
 minor-mode-map-alist minor-mode-overriding-map-alist mode-line-compact module-file-suffix
 (most-negative-fixnum -2305843009213693952) (most-positive-fixnum 2305843009213693951)
 mouse-autoselect-window (mouse-highlight t) mouse-leave-buffer-hook mouse-position-function
 libgnutls-version main-thread
 move-frame-functions (movemail-program-name "movemail") network-coding-system-alist (nobreak-char-display t)
 obarray operating-system-release other-window-scroll-buffer other-window-scroll-default
 overlay-arrow-position (overlay-arrow-string "=>") (overlay-arrow-variable-list (overlay-arrow-position))
 overriding-local-map overriding-local-map-menu-flag overriding-plist-environment
 overriding-terminal-local-map (overriding-text-conversion-style lambda) (path-separator ":")
 (polling-period 2.0) post-command-hook post-gc-hook post-select-region-hook post-self-insert-hook
 pre-command-hook
 (pre-redisplay-function ignore)
 prefix-arg prefix-help-command preloaded-file-list
 (print-charset-text-property default) print-circle print-continuous-numbering print-gensym print-length
 print-level print-number-table print-unreadable-function printable-chars (process-adaptive-read-buffering t)
 process-coding-system-alist (process-connection-type t) process-environment purify-flag quit-flag
 (rcs2log-program-name "rcs2log") read-buffer-function (read-circle t) read-expression-history read-hide-char
 read-symbol-shorthands real-last-command real-this-command (recenter-redisplay tty)
 redisplay--all-windows-cause redisplay--mode-lines-cause region-extract-function
 (report-emacs-bug-address "bug-gnu-emacs@gnu.org") resize-mini-frames resize-mini-windows
 resume-tty-functions ring-bell-function saved-region-selection scalable-fonts-allowed
 script-representative-chars scroll-preserve-screen-position search-spaces-regexp (select-active-regions t)
 select-safe-coding-system-function
 (selection-inhibit-update-commands (handle-switch-frame handle-select-window)) set-auto-coding-function
 set-message-function shared-game-score-directory (shell-file-name "/bin/sh") show-help-function
 signal-hook-function (signal-process-functions (internal-default-signal-process)) source-directory
 special-event-map standard-display-table (standard-input t) standard-output
 standard-translation-table-for-decode standard-translation-table-for-encode suspend-tty-functions
 symbols-with-pos-enabled system-configuration
 (system-configuration-features "DBUS GNUTLS LIBXML2 MODULES NOTIFY INOTIFY SQLITE3 THREADS TREE_SITTER ZLIB")
 (system-configuration-options "") system-key-alist system-messages-locale system-name system-time-locale
 (system-type gnu/linux) (tab-bar-border internal-border-width) (tab-bar-button-margin 1) tab-bar-mode
 tab-bar-position tab-bar-separator-image-expression temp-buffer-show-function
 (temporary-file-directory "/tmp/") terminal-frame text-conversion-edits (text-conversion-face underline)
 (text-property-default-nonsticky ((composition . t) (syntax-table . t) (display . t))) text-quoting-style
 this-command this-command-keys-shift-translated this-original-command throw-on-input timer-idle-list
 timer-list (tool-bar-border internal-border-width) (tool-bar-button-margin 4) tool-bar-mode
 tool-bar-separator-image-expression tool-bar-style top-level treesit-extra-load-path treesit-load-name-override-list treesit-thing-settings
 track-mouse transient-mark-mode
 translation-hash-table-vector translation-table-for-input translation-table-vector
 (truncate-partial-width-windows 50) tty-defined-color-alist tty-erase-char undo-outer-limit
 undo-outer-limit-function unicode-category-table unread-command-events unread-input-method-events
 unread-post-input-method-events user-full-name user-init-file user-login-name user-real-login-name values
 (void-text-area-pointer arrow) where-is-preferred-modifier
 (while-no-input-ignore-events (thread-event file-notify dbus-event select-window help-echo move-frame iconify-frame
                                make-frame-visible focus-in focus-out config-changed-event selection-request))
 window-buffer-change-functions (window-combination-limit window-size) window-combination-resize
 window-configuration-change-hook (window-persistent-parameters ((clone-of . t))) window-point-insertion-type
 window-restore-killed-buffer-windows window-scroll-functions window-selection-change-functions
 window-size-change-functions window-state-change-functions window-state-change-hook window-system
 word-combining-categories word-separating-categories write-region-annotate-functions
 write-region-annotations-so-far write-region-post-annotation-function x-pre-popup-menu-hook
 (x-resource-class "Emacs") x-resource-name (x-show-tooltip-timeout 5) (yes-or-no-prompt "(yes or no) "))

(per-buffer
 abbrev-mode auto-fill-function (bidi-display-reordering t) bidi-paragraph-direction
 bidi-paragraph-separate-re bidi-paragraph-start-re (buffer-auto-save-file-format t)
 buffer-auto-save-file-name buffer-backed-up (buffer-display-count 0) buffer-display-table
 buffer-display-time buffer-file-coding-system buffer-file-format buffer-file-name buffer-file-truename
 (buffer-invisibility-spec t) buffer-read-only (buffer-saved-size 0) buffer-undo-list (cache-long-scans t)
 (ctl-arrow t) (cursor-in-non-selected-windows t) (cursor-type t) default-directory
 (enable-multibyte-characters t) (fill-column 70) fringe-cursor-alist fringe-indicator-alist
 fringes-outside-margins header-line-format (horizontal-scroll-bar t) indicate-buffer-boundaries
 indicate-empty-lines left-fringe-width (left-margin 0) (left-margin-width 0) line-spacing local-abbrev-table
 local-minor-modes major-mode mark-active (mode-line-format "%-") mode-name overwrite-mode
 point-before-scroll right-fringe-width (right-margin-width 0) scroll-bar-height scroll-bar-width
 scroll-down-aggressively scroll-up-aggressively selective-display (selective-display-ellipses t)
 tab-line-format (tab-width 8) text-conversion-style truncate-lines (vertical-scroll-bar t) word-wrap)

;; Of those, the ones that Emacs checks as a buffer gets a value.
(string-field buffer-auto-save-file-name buffer-file-name buffer-file-truename default-directory)
(integer-field
 buffer-display-count buffer-saved-size fill-column left-fringe-width left-margin left-margin-width
 right-fringe-width right-margin-width scroll-bar-height scroll-bar-width tab-width)
(number-field line-spacing)
(symbol-field major-mode)
(fraction-field scroll-down-aggressively scroll-up-aggressively)
(choice-field overwrite-mode vertical-scroll-bar)

(constant font-slant-table font-weight-table font-width-table)

(local-if-set
 case-symbols-as-words comment-end-can-be-escaped deactivate-mark display-fill-column-indicator
 display-fill-column-indicator-character (display-fill-column-indicator-column t) display-line-numbers
 (display-line-numbers-offset 0) display-line-numbers-widen display-line-numbers-width lexical-binding
 line-prefix show-trailing-whitespace (syntax-propertize--done -1) wrap-prefix)

(boolean
 (auto-raise-tab-bar-buttons t) (auto-raise-tool-bar-buttons t) (auto-window-vscroll t)
 (backtrace-on-error-noninteractive t) backtrace-on-redisplay-error bidi-inhibit-bpa binary-as-unsigned
 case-symbols-as-words comment-end-can-be-escaped completion-ignore-case composition-break-at-point
 (create-lockfiles t) (current-time-list t) cursor-in-echo-area debug-on-next-call debug-on-quit
 (debugger-may-continue t) debugger-stack-frame-as-list (delete-auto-save-files t) (delete-exited-processes t)
 display-fill-column-indicator (display-hourglass t) display-line-numbers-widen display-raw-bytes-as-hex
 enable-recursive-minibuffers fast-but-imprecise-scrolling (fast-read-process-output t) force-load-messages
 frame-resize-pixelwise highlight-nonselected-windows history-delete-duplicates (indent-tabs-mode t)
 inhibit-bidi-mirroring inhibit-compacting-font-caches inhibit-eval-during-redisplay
 inhibit-free-realized-faces inhibit-interaction inhibit-menubar-update inhibit-message
 inhibit-modification-hooks inhibit-mouse-event-check (inhibit-x-resources t) (internal--text-quoting-flag t)
 inverse-video kill-buffer-delete-auto-save-files load-dangerous-libraries load-no-native load-prefer-newer
 make-window-start-visible message-truncate-lines minibuffer-allow-text-properties minibuffer-auto-raise
 (mode-line-in-non-selected-windows t) mouse-fine-grained-tracking mouse-prefer-closest-glyph
 multibyte-syntax-as-symbol multiple-frames no-redraw-on-reenter nobreak-char-ascii-display (noninteractive t)
 (open-paren-in-column-0-is-defun-start t) parse-sexp-ignore-comments parse-sexp-lookup-properties
 print-escape-control-characters print-escape-multibyte print-escape-newlines print-escape-nonascii
 print-integers-as-characters (print-quoted t) print-symbols-bare process-prioritize-lower-fds
 query-all-font-backends read-buffer-completion-ignore-case (read-minibuffer-restore-windows t)
 redisplay--inhibit-bidi (redisplay-adhoc-scroll-in-resize-mini-windows t) (redisplay-dont-pause t)
 redisplay-skip-fontification-on-input (redisplay-skip-initial-frame t) (scroll-bar-adjust-thumb-portion t)
 (scroll-minibuffer-conservatively t) (system-uses-terminfo t) tab-bar--dragging-in-progress
 tooltip-reuse-hidden-frame tty-menu-calls-mouse-position-function undo-inhibit-record-point
 unibyte-display-via-language-environment (use-system-tooltips t) visible-bell (visible-cursor t)
 window-resize-pixelwise word-wrap-by-category words-include-escapes x-stretch-cursor
 (xft-ignore-color-fonts t))

;; Emacs leaves these out of `byte-boolean-vars', so the byte-compiler makes other code for them.
(unlisted-boolean
 (attempt-orderly-shutdown-on-fatal-signal t) (attempt-stack-overflow-recovery t) auto-save-no-message
 cannot-suspend coding-system-require-warning delete-by-moving-to-trash disable-ascii-optimization
 disable-inhibit-text-conversion (echo-keystrokes-help t) face-filters-always-match
 garbage-collection-messages inherit-process-coding-system inhibit--record-char inhibit-eol-conversion
 inhibit-iso-escape-detection inhibit-load-charset-map inhibit-null-byte-detection
 (input-pending-p-filter-events t) load-convert-to-unibyte load-force-doc-strings load-in-progress
 (menu-prompting t) (mwheel-coalesce-scroll-events t) record-all-keys (translate-upper-case-key-bindings t)
 (use-dialog-box t) (use-file-dialog t) use-short-answers (write-region-inhibit-fsync t))

(integer
 display-line-numbers-offset profiler-log-size profiler-max-stack-depth syntax-propertize--done
 (auto-save-interval 300) (baud-rate 0) (cons-cells-consed 0) (display-line-numbers-major-tick 0)
 (display-line-numbers-minor-tick 0) (double-click-fuzz 3) (executing-kbd-macro-index 0)
 (extra-keyboard-modifiers 0) (face-near-same-color-threshold 30000) (floats-consed 0)
 (gc-cons-threshold 800000) (gcs-done 0) (gnutls-log-level 0) (hscroll-margin 5) (integer-width 65536)
 (internal-when-entered-debugger -1) (intervals-consed 0) (large-hscroll-threshold 10000)
 (line-number-display-limit-width 200) (lisp-eval-depth-reserve 200)
 (long-line-optimizations-bol-search-limit 128) (long-line-optimizations-region-size 500000)
 (max-redisplay-ticks 0) (next-screen-context-lines 2) (num-input-keys 0) (num-nonmacro-input-events 0)
 (overline-margin 2) (process-error-pause-time 1) (pure-bytes-used 0) (read-process-output-max 65536)
 (scroll-conservatively 0) (scroll-margin 0) (scroll-step 0) (string-chars-consed 0) (strings-consed 0)
 (symbols-consed 0) (tab-bar-button-relief 1) (tool-bar-button-relief 1) (tool-bar-max-label-size 14)
 (underline-minimum-offset 1) (undo-limit 160000) (undo-strong-limit 240000) (vector-cells-consed 0))
