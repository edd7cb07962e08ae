;;; jobs.el --- the work that the compiler's profile is made from  -*- lexical-binding: t -*-

;; Each job is a process, and works on one of Emacs's libraries that no published benchmark uses.
;; Usage: spoor -l jobs.el JOB LIBRARY

(require 'find-func)

(defun job-compile (file)
  (byte-compile-file file))

(defun job-load (file)
  (load file nil t t))

(defun job-lint (file)
  (checkdoc-file file))

(defun job-format (file)
  (find-file file)
  (font-lock-ensure)
  (while (re-search-forward "^[ \t]+" nil t) (replace-match ""))
  (indent-region (point-min) (point-max))
  (save-buffer))

(defun job-definitions (file)
  "Return the functions of FILE that have a doc string."
  (with-temp-buffer
    (insert-file-contents file)
    (let (forms)
      (while (re-search-forward "^(defun " nil t)
        (goto-char (match-beginning 0))
        (push (read (current-buffer)) forms))
      (seq-filter (lambda (form) (stringp (nth 3 form))) (nreverse forms)))))

(defun job-export (file)
  (with-temp-buffer
    (pcase-dolist (`(,_ ,name ,arguments ,doc . ,body) (job-definitions file))
      (insert (format "* The function =%s=\n%s\n\n| *Arguments* | %s |\n\n- %d /forms/, see [[https://example.org][this]]\n"
                      name doc arguments (length body))
              (format "#+begin_example\n%s#+end_example\n" (pp-to-string (car body)))))
    (org-mode)
    (require 'ox)
    (dolist (format '(html latex ascii))
      (org-export-as format nil nil nil '(:with-broken-links t :time-stamp-file nil)))))

(defun job-test (file)
  (require 'ert)
  (require 'json)
  (dolist (form (job-definitions file))
    (eval `(ert-deftest ,(nth 1 form) ()
             (let ((words (split-string ,(nth 3 form))) (counts (make-hash-table :test #'equal)))
               (should (equal (read (prin1-to-string ',form)) ',form))
               (dolist (word words) (puthash (downcase word) (1+ (gethash (downcase word) counts 0)) counts))
               (should (equal (json-read-from-string (json-encode (vconcat words))) (vconcat words)))
               (should (<= (hash-table-count counts) (length (sort words #'string<))))))
          t))
  (ert-run-tests-batch))

(let* ((job (intern (concat "job-" (pop argv))))
       (library (pop argv))
       (file (expand-file-name (concat library ".el"))))
  (unless (file-exists-p file)
    (with-temp-file file (insert-file-contents (find-library-name library))))
  (funcall job file))
