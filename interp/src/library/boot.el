;;; boot.el --- what Emacs's library expects of its runtime, and its loading  -*- lexical-binding: t -*-

;; Only primitives exist until loadup.el has run.

;; Each is (PROPERTY (SYMBOL . VALUE)...).
(mapc #'(lambda (group) (mapc #'(lambda (entry) (put (car entry) (car group) (cdr entry))) (cdr group)))
      '((char-table-extra-slots
         (case-table . 3) (category-table . 2) (char-code-property-table . 5) (char-script-table . 1)
         (glyphless-char-display . 1) (keymap . 0) (syntax-table . 0) (translation-table . 2))
        (choice (overwrite-mode nil overwrite-mode-textual overwrite-mode-binary) (vertical-scroll-bar nil t left right))
        (disabled (erase-buffer . t))
        (event-kind
         (delete-frame . delete-frame) (focus-in . focus-in) (focus-out . focus-out) (iconify-frame . iconify-frame)
         (make-frame-visible . make-frame-visible) (mouse-movement . mouse-movement) (move-frame . move-frame)
         (scroll-bar-movement . mouse-movement) (select-window . switch-frame) (switch-frame . switch-frame)
         (touchscreen-begin . touchscreen) (touchscreen-end . touchscreen))
        (modifier-value (alt . #x400000) (super . #x800000) (hyper . #x1000000) (ctrl . #x4000000) (meta . #x8000000))
        (permanent-local (buffer-file-coding-system . t) (kill-buffer-hook . t) (truncate-lines . t))
        (pure (json-parse-string . t) (json-serialize . t))
        (range (fraction 0.0 . 1.0))
        (scroll-command (scroll-down . t) (scroll-up . t))
        (side-effect-free (json-parse-string . t) (json-serialize . t))
        (target-idx
         (call-process . 0) (call-process-region . 2) (insert-file-contents . 0) (open-network-stream . 3)
         (start-process . 2) (write-region . 2))))

;; Errors that only Lisp signals here.  Each is (MESSAGE NAME PARENT...).
(mapc #'(lambda (entry)
          (put (nth 1 entry) 'error-conditions (append (cdr entry) '(error)))
          (put (nth 1 entry) 'error-message (car entry)))
      '(("Attempt to modify a protected field" protected-field)
        ("Search failed" user-search-failed user-error search-failed)
        ("Undefined color" undefined-color)
        ("User interaction while inhibited" inhibited-interaction)
        ("Native compiler error" native-compiler-error)
        ("Internal native compiler error" native-ice native-compiler-error)
        ("Native code sanitizer runtime error" comp-sanitizer-error)
        ("Native elisp load failed" native-lisp-load-failed)
        ("Primitive redefined or wrong relocation" native-lisp-wrong-reloc native-lisp-load-failed)
        ("eln file inconsistent with current runtime configuration, please recompile"
         native-lisp-file-inconsistent native-lisp-load-failed)
        ("comp--register-subr can only be called during native lisp load phase."
         wrong-register-subr-call native-lisp-load-failed)))

;; These are bound, but not special.
(setq buffer-name-history nil coding-system-history nil custom-variable-history nil yes-or-no-p-history nil)

(setq auto-fill-chars (make-char-table 'auto-fill-chars)
      ambiguous-width-chars (make-char-table nil)
      char-script-table (make-char-table 'char-script-table)
      char-width-table (make-char-table nil 1)
      composition-function-table (make-char-table nil)
      find-word-boundary-function-table (make-char-table nil)
      glyphless-char-display (make-char-table 'glyphless-char-display)
      printable-chars (make-char-table nil))
(aset auto-fill-chars ?\s t)
(aset auto-fill-chars ?\n t)
(set-char-table-range char-width-table '(#x80 . #x9f) 4)
(set-char-table-range char-width-table '(#x3fff80 . #x3fffff) 4)
(set-char-table-range printable-chars '(32 . 126) t)
(set-char-table-range printable-chars '(160 . #x3fff7f) t)
(set-char-table-extra-slot glyphless-char-display 0 'empty-box)
(standard-syntax-table)

(mapc #'(lambda (map) (set map (make-sparse-keymap)))
      '(function-key-map input-decode-map key-translation-map local-function-key-map minibuffer-local-map
        special-event-map))
(set-keymap-parent local-function-key-map function-key-map)

(setq code-conversion-map-vector (make-vector 16 nil)
      latin-extra-code-table (make-vector 256 nil)
      translation-table-vector (make-vector 16 nil)
      face--new-frame-defaults (make-hash-table :test 'eq)
      charset-map-path (list (expand-file-name "charsets" data-directory))
      doc-directory data-directory
      exec-directory data-directory
      source-directory (expand-file-name "../" data-directory)
      configure-info-directory (expand-file-name "../../../info" data-directory))

(mapc #'(lambda (category) (eval (list 'defvar category ''no-conversion))) coding-category-list)
(mapc #'internal-make-var-non-special '(echo-area-clear-hook top-level values))
(mapc #'make-variable-buffer-local '(fontification-functions make-window-start-visible))
(provide 'make-network-process
         '(:reuseaddr :priority :oobinline :linger :keepalive :dontroute :broadcast :bindtodevice (:server t) (:service t)
           (:family ipv6) (:family ipv4) (:family local) (:type seqpacket) (:type datagram) (:nowait t)))
(mapc #'provide '(multi-tty inotify dbusbind threads))
(defvar dbus-registered-objects-table (make-hash-table :test 'equal))
(mapc #'(lambda (entry) (define-key special-event-map (vector (car entry)) (cdr entry)))
      '((delete-frame . handle-delete-frame) (iconify-frame . ignore) (make-frame-visible . ignore)
        (dbus-event . dbus-handle-event) (thread-event . thread-handle-event) (file-notify . file-notify-handle-event)
        (focus-in . handle-focus-in) (focus-out . handle-focus-out) (move-frame . handle-move-frame)))
(get-buffer-create messages-buffer-name)

;; As each file starts to load.  loadup.el names a compiled one without its suffix.
(defalias 'internal--note-preloaded-file
  (let ((start (length default-directory)))
    #'(lambda (_variable file operation _buffer)
        (if (and (eq operation 'let) (stringp file))
            (setq preloaded-file-list
                  (cons (substring file start (if (equal (substring file -4) ".elc") -4)) preloaded-file-list)
                  ;; That file leaves most of its work for when it is loaded again, if Emacs is being built.
                  dump-mode (if (equal (car preloaded-file-list) "cus-start") "pdump"))))))
(add-variable-watcher 'load-true-file-name 'internal--note-preloaded-file)

;; With no dump mode, loadup.el ends by evaluating `top-level', which startup.el has set.  A watcher
;; leaves just before, when loadup.el says that no file is being loaded any more.
(let ((collect (symbol-function 'garbage-collect))
      (depth max-lisp-eval-depth)
      (leave #'(lambda (_variable value operation _buffer)
                 (if (and (eq operation 'set) (null value) (featurep 'rmc))
                     (throw 'loaded nil)))))
  (fset 'garbage-collect (symbol-function 'internal--skip-collection))
  (add-variable-watcher 'load-true-file-name leave)
  (let ((inhibit-message t)
        (message-log-max nil)
        ;; Emacs is built in the C locale.
        (internal--text-quoting-flag nil))
    (catch 'loaded
      (load "loadup.el" nil t)))
  ;; The library has taken the values that these had meanwhile.
  (mapc #'(lambda (entry) (put (car entry) 'standard-value (cdr entry)))
        '((gc-cons-percentage 0.1) (max-lisp-eval-depth 1600) (message-log-max 1000) (undo-outer-limit 24000000)))
  (remove-variable-watcher 'load-true-file-name leave)
  (fset 'garbage-collect collect)
  (setq max-lisp-eval-depth depth
        current-load-list nil))

;; Emacs's library takes these for preloaded wherever a window system was built in, as it nearly always is.
(let ((message-log-max nil))
  (mapc (lambda (file) (load file nil t)) '("emacs-lisp/regexp-opt" "fringe" "image" "tool-bar" "dnd" "mwheel")))
(remove-variable-watcher 'load-true-file-name 'internal--note-preloaded-file)
(unintern 'internal--note-preloaded-file obarray)

;; Neither of these buffers starts as others do.
(with-current-buffer messages-buffer-name (setq buffer-undo-list t))
(with-current-buffer (window-buffer (minibuffer-window))
  (minibuffer-inactive-mode)
  (buffer-enable-undo))

;; The faces of a terminal without colors.  Only the default face says everything.
(tty-set-up-initial-frame-faces)
(set-face-attribute 'default (selected-frame) :family "default" :foundry "default" :width 'normal :height 1
                    :weight 'normal :slant 'normal :foreground "unspecified-fg" :background "unspecified-bg")
(set-frame-parameter nil 'cursor-color (face-background 'cursor))

;; Emacs has shown this buffer in its first window, and has read the doc strings of its faces.
(with-current-buffer "*scratch*"
  (setq buffer-display-count 1
        buffer-display-time (current-time)))
(dolist (face (face-list))
  (when (consp (get face 'face-documentation))
    (put face 'face-documentation (documentation-property face 'face-documentation t))))
