;; -*- lexical-binding: t -*-
(defun show (label value) (princ (format "%s: %S\n" label value)))
(defconst folder (file-name-as-directory (make-temp-file "host" t)))
(setq default-directory folder)

(dolist (style '(grave straight curve))
  (let ((text-quoting-style style))
    (show style (condition-case error (with-temp-buffer (with-current-buffer (make-indirect-buffer (current-buffer) "twin")
                                                          (set-buffer-multibyte nil)))
                  (error (cadr error))))))

(with-temp-buffer
  (setq buffer-file-name (concat folder "locked") buffer-file-truename buffer-file-name)
  (insert "x")
  (show "a lock" (string-match-p (format "\\`[^@]+@.+\\.%d\\(:[0-9]+\\)?\\'" (emacs-pid)) (file-symlink-p ".#locked")))
  (set-buffer-modified-p nil))
(make-symbolic-link (format "%s@%s.1:12345" (user-login-name) (system-name)) ".#stale")
(show "a lock from another boot" (list (file-locked-p "stale") (file-symlink-p ".#stale")))

(let ((process-environment '("B=1" "A" "B=2" "A=3" "C=4")))
  (show "the first of a name counts"
        (seq-remove (lambda (line) (string-match-p "\\`\\(PWD\\|DISPLAY\\)=" line)) (process-lines "/usr/bin/env"))))

(dolist (signal '(SIGRTMIN 35 USR1 sigterm))
  (let* (event (child (make-process :name "child" :command '("sleep" "60") :connection-type 'pipe
                                    :sentinel (lambda (_ text) (setq event text)))))
    (signal-process child signal)
    (while (not event) (accept-process-output child 0.01))
    (show signal (list (process-status child) (process-exit-status child) event))))

(with-temp-buffer
  (buffer-enable-undo)
  (write-region "" nil "empty" nil 'quiet)
  (set-buffer-multibyte nil)
  (show "an empty buffer records that it became unibyte" buffer-undo-list))
(show "a missing program comes before a bad coding system"
      (condition-case error (make-process :name "x" :command '("no-such-program") :coding 'no-such-coding)
        (error (car error))))
(with-current-buffer (get-buffer-create "shown")
  (insert "a0123456789z")
  (write-region "a--------------------z" nil "longer" nil 'quiet)
  (let ((window (split-window)))
    (set-window-buffer window (current-buffer))
    (set-window-point window 5)
    (goto-char 9)
    (insert-file-contents "longer" nil nil nil t)
    (show "points keep their share of replaced text" (list (point) (window-point window)))))
(delete-directory folder t)
