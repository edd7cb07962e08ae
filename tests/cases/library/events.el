;;; events.el --- reading events and answers, the terminal, and seeded random numbers  -*- lexical-binding: t; coding: utf-8 -*-

(defmacro try (&rest forms)
  `(dolist (form ',forms)
     (let ((print-escape-newlines t))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(defun bound (key command) (let ((map (make-sparse-keymap))) (define-key map key command) map))

(defun read-from (map &rest events)
  (let ((overriding-terminal-local-map map) (unread-command-events events)) (read-key-sequence-vector nil)))

(put 'mouse-9 'event-kind 'mouse-click)

(try
 (read-from (bound [mouse-9] 'ignore) '(down-mouse-9 (nil 1)) '(triple-mouse-9 (nil 1)))
 (read-from (bound [mode-line mouse-9] 'ignore) '(mouse-9 (nil mode-line)))
 (read-from (bound [134217825] 'ignore) 134217793)
 (let ((unread-command-events '(M-return))) (event-modifiers 'M-return) (read-char))
 (define-key (make-sparse-keymap) [C-RET] 'ignore)
 (define-key (make-sparse-keymap) [keymap] 'ignore)
 (let ((map (list 'keymap "Prompt"))) (nconc map (list map)) (keymap-prompt map))
 (single-key-description '((1 . 2) 3))
 (progn
   (run-with-idle-timer 0.01 nil (lambda nil (push (and (current-idle-time) 'idle) unread-command-events)))
   (read-event))
 (let (ran) (run-at-time 0 nil (lambda nil (setq ran t))) (list (redisplay) ran))
 (let ((executing-kbd-macro t) (unread-command-events (append "a b\15" nil))) (read-minibuffer ""))
 (let ((messages-buffer-name "log"))
   (dolist (text '("a" "a" "a" "Doing..." "Doing...done" "b")) (message text))
   (with-current-buffer "log" (list major-mode (buffer-string))))
 (let ((read-buffer-function (lambda (a b c) (list a b c)))) (read-buffer "p"))
 (let ((last-input-event '(mouse-1))) (yes-or-no-p "Really?"))
 (x-popup-menu t '("Title" ("Pane" 1)))
 (x-popup-dialog 1 nil)
 (progn
   (random "seed") (list (random) (random 10) (random (expt 2 62)) (random (expt 10 40)) (random (1- (expt 2 128)))))
 (progn (random "\377\376\375\374 long") (random))
 (progn (random "") (random))
 (progn (set-input-interrupt-mode nil) (current-input-mode))
 (terminal-name 1)
 (suspend-tty)
 (delete-terminal)
 (tty--output-buffer-size)
 (let ((file (make-temp-file "keys")))
   (open-dribble-file file) (let ((unread-command-events '(97 f1 134217825))) (dotimes (_ 3) (read-event)))
   (open-dribble-file nil) (with-temp-buffer (insert-file-contents file) (delete-file file) (buffer-string)))
 (progn (require 'help-fns) (help-C-file-name (symbol-function 'start-kbd-macro) 'subr)))
