;; -*- lexical-binding: t -*-
(defun show (label value) (princ (format "%s: %S\n" label value)))
(defmacro attempt (&rest body) `(condition-case error (progn ,@body) (error (car error))))
(defconst folder (file-name-as-directory (make-temp-file "loading" t)))
(defun put-file (name text) (write-region text nil (concat folder name) nil 'quiet) (concat folder name))
(push folder load-path)
(setq native-comp-enable-subr-trampolines nil)

(let ((file (put-file "short.el" (concat ";; -*- lexical-binding: t -*-\n(defun s-name () '(s-one #_s-two s- other))\n"
                                         ";; Local " "Variables:\n;; read-symbol-shorthands: ((\"s-\" . \"short-\"))\n;; End:\n"))))
  (load file nil t)
  (show "shorthands" (list (short-name) (fboundp 's-name) read-symbol-shorthands)))
(let ((read-symbol-shorthands '(("s-" . "outer-"))))
  (load (put-file "plain.el" "(setq seen 's-one)") nil t)
  (show "a file has only its own shorthands" (symbol-value 'seen)))

(defun kept () 'old)
(put-file "broken.el" "(defun kept () 'new) (provide 'broken-part) (error \"Broken\")")
(show "a failed require is undone" (list (attempt (require 'broken)) (kept) (featurep 'broken-part)))
(autoload 'never-defined "broken")
(show "a failed autoload is undone" (list (attempt (never-defined)) (kept) (featurep 'broken-part)))
(show "a failed load is not" (list (attempt (load "broken" nil t)) (kept) (featurep 'broken-part)))

(put-file "searches.el" "(string-match \"c\" \"abc\") (provide 'searches)")
(string-match "a" "a")
(require 'searches)
(show "require keeps the match data" (match-data))

(with-temp-buffer
  (insert "(princ 'lost) (push (point) places) (push (read) places) datum 'last")
  (defvar places nil)
  (eval-buffer)
  (show "eval-buffer reads from the buffer" places)
  (show "eval-region prints values" (with-output-to-string (eval-region 1 15 standard-output))))

(let (calls)
  (dolist (name '(load message))
    (advice-add name :before (lambda (&rest _) (push name calls)) '((name . spy))))
  (put-file "quiet.el" "(provide 'quiet)")
  (setq calls nil)
  (let ((load-source-file-function nil) (force-load-messages t) (after-load-functions nil))
    (require 'quiet))
  (show "require calls no primitive through its symbol" calls))
(delete-directory folder t)
