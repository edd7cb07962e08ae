;;; What Emacs's runtime gives its symbols before any Lisp runs.  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  `(dolist (form ',forms)
     (prin1 (condition-case error (with-temp-buffer (eval form t)) (error error)))
     (terpri)))

(show (progn (add-hook 'kill-buffer-hook #'ignore nil t) (text-mode) (memq 'ignore kill-buffer-hook))
      (condition-case nil (signal 'user-search-failed '("x")) (search-failed 'caught))
      (mapcar (lambda (name) (error-message-string (list name 1))) '(user-search-failed protected-field undefined-color))
      (aref (byte-compile (lambda () (json-serialize '((a . 1))))) 2)
      (list (get 'erase-buffer 'disabled) (get 'scroll-up 'scroll-command) (get 'write-region 'target-idx))
      (list (featurep 'cus-start) (get 'tab-width 'custom-type) (get 'message-log-max 'standard-value) dump-mode)
      (progn (require 'cus-start) (get 'tab-width 'custom-type))
      (list buffer-name-history coding-system-history (special-variable-p 'yes-or-no-p-history))
      (string-match-p "`register-input-method'" leim-list-header)
      (lookup-key special-event-map [focus-in])
      (mapcar (lambda (name) (plist-put (copy-sequence (coding-system-plist name)) :docstring (stringp (coding-system-doc-string name))))
              '(no-conversion undecided))
      (list (buffer-local-value 'buffer-undo-list (get-buffer "*Messages*"))
            (buffer-local-value 'major-mode (window-buffer (minibuffer-window)))))

(defun spans-of (table)
  (let (spans)
    (map-char-table (lambda (chars value) (push (list (copy-tree chars) value) spans)) table)
    (nreverse spans)))
(show (seq-take (spans-of emacs-lisp-mode-syntax-table) 40)
      (seq-take (spans-of minibuffer-local-filename-syntax) 40))

;; Events are parsed as they are bound or looked up.
(show (mapcar #'event-basic-type '(f1 C-left M-mouse-1 C-unseen))
      (progn (define-key (make-sparse-keymap) [M-C-bound] 'ignore) (mapcar #'event-basic-type '(M-C-bound C-M-bound)))
      (progn (lookup-key global-map [M-sought]) (event-basic-type 'M-sought))
      (mapcar (lambda (keys) (define-key (make-sparse-keymap) "a" keys)) '([(control ?a) (meta f1) x] [x (control ?a)])))

(show (mapcar #'commandp '(handle-switch-frame open-dribble-file set-frame-width redirect-debugging-output))
      (progn (insert "ab cd ef") (push-mark 1 t) (push-mark 3 t) (push-mark 7 t) (call-interactively #'transpose-regions) (buffer-string))
      (call-interactively #'transpose-regions)
      (set-charset-priority)
      (let ((print-length 4) (table (make-char-table nil))) (aset table 1 1) (prin1-to-string table)))

;; A buffer's own value is checked, and a default is not.
(show (setq fill-column 'a) (setq tab-width nil) (let ((default-directory 3)) 'bound) (setq major-mode "x")
      (setq line-spacing "x") (setq overwrite-mode t) (setq scroll-up-aggressively 2) (setq scroll-up-aggressively 0.5)
      (let ((left-margin 'a)) left-margin) (progn (setq left-margin 1) (let ((left-margin 'a)) left-margin))
      (setq syntax-propertize--done nil) (setq font-weight-table nil) (let ((floats-consed 3)) 'bound))

(defun bind-directory (directory)
  (let ((default-directory directory)) (length default-directory)))
(byte-compile 'bind-directory)
(show (let ((lengths 0) (refusals 0))
        (dotimes (round 5000)
          (ignore-errors
            (handler-bind ((error (lambda (_) (setq refusals (1+ refusals)))))
              (setq lengths (+ lengths (bind-directory (if (zerop (% round 500)) round "/")))))))
        (list lengths refusals)))

(show (mapcar #'symbol-value coding-category-list)
      (let ((coding-category-utf-8 'latin-1)) (list (detect-coding-string "\303\251" t) (coding-system-priority-list t)))
      (with-current-buffer "*scratch*" (list buffer-display-count (consp buffer-display-time)))
      (stringp (get 'bold 'face-documentation)))
