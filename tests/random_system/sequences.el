;;; sequences.el --- runs random sequences of file and process primitives  -*- lexical-binding: t -*-

;; The arguments are the first seed and the number of sequences.  Each runs in a folder of its own below the current
;; one, which has its seed for a name and holds a named pipe.  Every step is printed
;; with its value or error, the calls that it made, and the buffer.

(defconst steps-in-sequence 10)
(defconst scratch (expand-file-name default-directory))
(defconst grammar (with-temp-buffer
                    (insert-file-contents (expand-file-name "steps.eld" (file-name-directory load-file-name)))
                    (read (concat "(" (buffer-string) ")"))))
;; Later times are the clock's.  They are replaced after each step, so that their order is not left to chance.
(defconst recent (- (time-convert nil 'integer) 60))
(defvar random-state)
(defvar root)
(defvar notes)
(defvar loaded nil)

(defun pick (choices)
  (setq random-state (% (* random-state 48271) 2147483647))
  (nth (% (/ random-state 8) (length choices)) choices))

(defun generate (template)
  (cond ((consp template) (let ((first (generate (car template)))) (cons first (generate (cdr template)))))
        ((and (symbolp template) (string-prefix-p "$" (symbol-name template)))
         (generate (pick (cdr (assq (intern (substring (symbol-name template) 1)) grammar)))))
        (t template)))

;;; What the steps call

(defun note (&rest event) (push event notes))
(defun absolute (name) (if (file-name-absolute-p name) name (concat root name)))
(defun quoted (name) (concat "/:" root name))
(defun other-buffer-name () "other")

(defmacro unobserved (&rest body)
  `(let (file-name-handler-alist coding-system-for-read coding-system-for-write) ,@body))

(defun openable (name)
  "NAME, unless it is the named pipe's, where opening would wait for ever."
  (if (equal name "fifo") (error "Skipped") name))

(defun size-of (name)
  (ignore-errors (file-attribute-size (file-attributes (file-truename (file-name-unquote name))))))

(defun read-from (name visit start end replace)
  ;; Emacs takes the buffer's own text for that of a file that it cannot open, and decodes it a second time.
  (when (and visit (stringp name) (not (unobserved (file-readable-p (file-name-unquote name)))))
    (erase-buffer))
  ;; From past the end of a file, Emacs reads a negative number of bytes.
  (when (and (numberp start) (> start (or (unobserved (size-of name)) 0)))
    (error "Skipped"))
  ;; With nothing to decode, Emacs has a second way to replace, which miscounts BEG, END and raw bytes.
  (when replace
    (setq coding-system-for-read
          (alist-get coding-system-for-read '((binary . raw-text) (undecided-unix . undecided)) coding-system-for-read)))
  (let (inhibit-eol-conversion)
    (prog1 (insert-file-contents (openable name) visit start end replace)
      ;; It picks between the two by a field that it has not set, and they run different hooks.
      (when (and replace (memq (coding-system-type last-coding-system-used) '(raw-text undecided)))
        (setq notes (seq-remove (lambda (event) (memq (car event) '(before after))) notes))))))

(defun steady (attributes)
  "ATTRIBUTES without those that differ from one folder or run to the next."
  (and attributes (mapcar (lambda (index) (nth index attributes)) '(0 1 2 3 5 8 9))))

(defmacro settled (form)
  "Run FORM, which makes a temporary file, so that the file's random name shows nowhere."
  `(unwind-protect
       (let* (file-coding-system-alist (name ,form))
         (unobserved (rename-file name (concat root "temporary-" (number-to-string random-state)))))
     (setq notes nil)
     (unobserved (mapc #'delete-file (ignore-errors (directory-files root t "\\`t[[:alnum:]]\\{6\\}\\'"))))))

(defun switch-to-annotation ()
  (set-buffer (get-buffer-create "annotation"))
  (erase-buffer)
  (insert "é replaced\n")
  (setq-local write-region-post-annotation-function (lambda () (note 'cleaned (buffer-name)))))

(defun without-charset-changes (events)
  "EVENTS without the changes of `charset' properties, which Emacs reports from the middle of decoding."
  (pcase events
    ('nil nil)
    ((and `((before ,start ,end) (after ,start ,end ,length) . ,rest) (guard (and (> length 0) (= length (- end start)))))
     (without-charset-changes rest))
    (_ (cons (car events) (without-charset-changes (cdr events))))))

(defun await (process)
  (while (not (process-get process 'has-ended)) (accept-process-output nil 0.001))
  ;; For a unibyte buffer, what Emacs records depends on the last process that had the same descriptor.
  (list (process-status process) (process-exit-status process)
        (if enable-multibyte-characters (process-coding-system process) (cdr (process-coding-system process)))))

(defun start-child (&rest options)
  (apply #'make-process :name "child" :sentinel (lambda (process event) (note event) (process-put process 'has-ended t))
         options))

(defun converse (texts &rest options)
  "Start a child with OPTIONS, send it TEXTS, and wait for its end."
  (let* ((output "")
         (process (apply #'start-child :filter (unless (plist-get options :buffer)
                                                 (lambda (_ text) (setq output (concat output text))))
                         options))
         (errors (get-process "child stderr")))
    (dolist (text texts) (process-send-string process text))
    (when texts (process-send-eof process))
    ;; Output may come in any number of pieces.
    (let* ((inhibit-modification-hooks t)
           (buffer-undo-list t)
           (result (await process)))
      (while (and errors (get-process "child stderr")) (accept-process-output nil 0.001))
      ;; Where a mark at point ends up depends on the pieces too.
      (set-marker (mark-marker) 1)
      (setq last-coding-system-used nil)
      (list result output))))

(defun signal-child (signal)
  (let ((process (start-child :command '("sleep" "60") :connection-type 'pipe)))
    (list (signal-process process signal) (await process))))

(defun handler (operation &rest arguments)
  (apply #'note operation arguments)
  (let ((inhibit-file-name-handlers (cons #'handler (and (eq inhibit-file-name-operation operation) inhibit-file-name-handlers)))
        (inhibit-file-name-operation operation))
    (apply operation arguments)))

(defun answer-randomly (function)
  (fset function (lambda (&rest arguments) (apply #'note function arguments) (pick '(nil t t)))))

(setq native-comp-enable-subr-trampolines nil
      native-comp-jit-compilation nil
      load-no-native t
      process-adaptive-read-buffering nil
      use-short-answers t
      load-suffixes '(".elc" ".el")
      inhibit-message t)
;; Whatever a step needs is loaded now, under the usual settings.
(dolist (file '("jka-compr" "userlock" "warnings")) (load file nil t))
(mapc #'answer-randomly '(y-or-n-p ask-user-about-lock userlock--ask-user-about-supersession-threat))
(fset 'display-warning (lambda (type text &rest _) (note 'warning type (string-to-multibyte text))))
(fset 'select-safe-coding-system-interactively (lambda (&rest _) (note 'unsafe) 'utf-8))
(fset 'jka-compr-make-temp-name (lambda (&rest _) (concat scratch "compressing")))
;; Without -n, gzip records the time.
(aset (jka-compr-get-compression-info "z.gz") 3 '("-c" "-q" "-n"))
(push '("handled" . handler) file-name-handler-alist)

;;; A sequence

(defun make-tree ()
  (let ((coding-system-for-write 'utf-8-unix) create-lockfiles)
    (mapc #'make-directory-internal '("d" "e" "é" "closed" "home" "handled-folder"))
    (dolist (name '("a" "b" "A" "d/a" "d/~" "closed/a" "locked" "read-only" "é/ü" "\351" "handled" "home/a"))
      (write-region (eval (generate '$text) t) nil name))
    (pcase-dolist (`(,name . ,text)
                   `(("empty" . "") ("big" . ,(concat (make-string 5000 ?x) "\né\n")) ("run" . "#!/bin/sh\necho ran \"$@\"\n")
                     ("x.el" . "(setq loaded (list 'source load-file-name lexical-binding))")
                     ("x.elc" . ";ELC\^^\0\0\0\n;;; in Emacs version 30.1\n(setq loaded (list 'compiled load-file-name))")
                     ("y.elc" . "(setq loaded 'not-compiled)\n")))
      (write-region text nil name))
    (pcase-dolist (`(,name . ,target)
                   '(("to-a" . "a") ("to-d" . "d") ("dangling" . "nowhere") ("loop" . "loop") (".#locked" . "someone@elsewhere.1")))
      (make-symbolic-link target name))
    (pcase-dolist (`(,name . ,modes) '(("read-only" . #o444) ("run" . #o755) ("closed" . #o000)))
      (set-file-modes name modes))))

(defun replace-recent-times (folder time)
  (dolist (entry (ignore-error file-error (directory-files-and-attributes folder t directory-files-no-dot-files-regexp)))
    (when (time-less-p recent (file-attribute-modification-time (cdr entry)))
      (set-file-times (car entry) time 'nofollow))
    (cond ((eq (file-attribute-type (cdr entry)) t) (replace-recent-times (car entry) time))
          ;; Under another name, `openable' would not know the pipe.
          ((and (string-prefix-p "p" (file-attribute-modes (cdr entry))) (not (equal (car entry) (concat root "fifo"))))
           (princ (format "  moves the pipe to %S\n" (car entry)))
           (delete-file-internal (car entry))))))

(defun stop-the-clock (time)
  (unobserved
   (let ((is-current (ignore-errors (verify-visited-file-modtime))))
     (replace-recent-times root time)
     (set-file-times root time)
     (when (time-less-p recent (visited-file-modtime))
       (set-visited-file-modtime (cons (if is-current time 1) 1)))
     is-current)))

(defun plain (object)
  "OBJECT as data that shows which strings are multibyte, and no text properties, marker or time of the clock's."
  (cond ((stringp object) (funcall (if (multibyte-string-p object) #'vector #'identity) (substring-no-properties object)))
        ((and (eq (car-safe object) t) (consp (cdr object)) (ignore-errors (float-time (cdr object))))
         (cons t (if (time-less-p recent (cdr object)) 'recent (float-time (cdr object)))))
        ((markerp (car-safe (car-safe object))) (plain (cdr object)))
        ;; By the time that Emacs reports this, it may have lost the reason.
        ((equal (car-safe object) "Read error") (cons "Read error" (plain (cddr object))))
        ;; Text that is loaded as Lisp makes symbols of raw bytes, and their names are not the subject here.
        ((and (symbolp object) (string-match-p "[^[:ascii:]]" (symbol-name object))) 'wide-symbol)
        ((consp object) (cons (plain (car object)) (plain (cdr object))))
        ((and (functionp object) (not (symbolp object))) 'function)
        (t object)))

(defun show (label object)
  (let ((print-escape-newlines t) (print-escape-control-characters t) (print-escape-nonascii t) (print-escape-multibyte t))
    (princ (concat label (string-replace (make-string 5000 ?x) "x..." (prin1-to-string object)) "\n"))))

(defun run-step (index)
  (let ((form (generate '$step)) (buffer (current-buffer)) notes)
    (show "step " form)
    (setq last-coding-system-used nil)
    (show "  gives " (plain (condition-case error (eval form t) (error (cons 'signal error)))))
    (set-buffer buffer)
    (show "  calls " (plain (without-charset-changes (reverse notes))))
    (dolist (process (process-list))
      (set-process-sentinel process #'ignore)
      (delete-process process))
    (show "  leaves "
          (plain (list last-coding-system-used (point) (point-min) (point-max) (marker-position (mark-marker))
                       (save-restriction (widen) (buffer-string)) (and (buffer-modified-p) t) buffer-file-name
                       buffer-file-coding-system buffer-undo-list (stop-the-clock (+ 1100000000 index))
                       (visited-file-modtime) (and (get-buffer "other") (with-current-buffer "other" (buffer-string))))))
    (setq buffer-undo-list nil)))

(defun run-sequence (seed)
  (princ (format "sequence %d\n" seed))
  (setq random-state (1+ (% (string-to-number (substring (md5 (number-to-string seed)) 0 8) 16) 2147483646))
        root (format "%s%d/" scratch seed))
  (set-default-file-modes #o755)
  (with-temp-buffer
    (setq default-directory root)
    (let ((process-environment (list (concat "HOME=" root "home") "V=d" "PWD=stale" (concat "PATH=" (getenv "PATH"))))
          (load-path (list root))
          (load-history nil))
      (unobserved (make-tree))
      (stop-the-clock 1000000100)
      (insert (eval (generate '$text) t))
      (set-marker (mark-marker) 3)
      (buffer-enable-undo)
      (add-hook 'before-change-functions (lambda (&rest arguments) (apply #'note 'before arguments)) nil t)
      (add-hook 'after-change-functions (lambda (&rest arguments) (apply #'note 'after arguments)) nil t)
      (dotimes (index steps-in-sequence) (run-step index))
      (let (notes) (restore-buffer-modified-p nil))))
  (dolist (name '("other" "annotation"))
    (when (get-buffer name) (kill-buffer name))))

(let ((first (string-to-number (pop argv))))
  (dotimes (index (string-to-number (pop argv)))
    (run-sequence (+ first index))))
