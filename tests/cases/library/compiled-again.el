;;; compiled-again.el --- a compiled file means the same each time that it is loaded  -*- lexical-binding: t -*-

(defvar folder (make-temp-file "compiled" t))
(defvar result nil)

(defun write-compiled (name &rest forms)
  "Write a file that looks compiled, and is long enough to be worth caching."
  (let ((file (expand-file-name name folder))
        (coding-system-for-write 'utf-8-emacs-unix))
    (with-temp-file file
      (insert ";ELC\036\0\0\0\n;;; Compiled\n;;; in Emacs version 30.1\n" (make-string 4000 ?\;) "\n")
      (dolist (form forms) (insert form "\n")))
    file))

(defun show (label file)
  (setq result nil)
  (let ((outcome (condition-case error (progn (load file nil t) (reverse result))
                   (error (list (car error) (reverse result)))))
        (print-circle t) (print-gensym t) (print-escape-nonascii t))
    (princ (format "%s: %s\n" label (string-replace folder "" (prin1-to-string outcome))))))

(let ((file (write-compiled
             "kinds.elc"
             "(push '(0 -1 16777216 2305843009213693951 1.5 -0.0 1.0e+INF \"\" \"\\300a\" \"é\\300\" é :key ##) result)"
             "(push '((a . b) (a b . c) [] [a [b]] #s(point 1 2) 'q #'f `(,a ,@b)) result)"
             "(push '(#1=(x y) #1# (z . #1#) #2=#:fresh #2# #:fresh #3=\"s\" #3# #4=[1] #4#) result)"
             "(push '(#1=(a . #1#) #2=[#2#]) result)"
             "(push '(#1=((inner)) #2=#1# #2#) result)"
             "(push '(#s(hash-table test eq purecopy t data (a 1 b 2)) #s(hash-table test equal data (\"k\" (v)))) result)"
             "(push '(#s(hash-table weakness key data (1 2)) #s(hash-table data (1 2 1 3))) result)"
             "(push '(#(\"ab\" 0 1 (face bold)) #&3\"\\5\" 123456789012345678901234567890 ?a \"\\N{DIGIT ONE}\") result)"
             "#@9 ignored\037(push (funcall #[257 \"\\211T\\207\" [] 2] 41) result)"
             "(push (funcall '#[(x) ((* x 2)) (t)] 21) result)"
             "(push '(#$ . 1) result)"
             (concat "(push (flatten-tree '" (make-string 300 ?\() "deep" (make-string 300 ?\)) ") result)")
             "(push (setcar '(1) (1+ (car '(1)))) result)")))
  (show "first" file)
  (show "again" file)
  (copy-file file (expand-file-name "copy.elc" folder))
  (show "a copy" (expand-file-name "copy.elc" folder))
  (let ((read-circle nil)) (show "without read-circle" file)))

(let ((file (write-compiled "symbols.elc"
                            "(push (intern-soft (concat \"late\" \"-symbol\")) result)"
                            "(push (eq 'late-symbol (intern (concat \"late\" \"-symbol\"))) result)"
                            "(when midway (funcall midway))"
                            "(push (list 'late-symbol (eq 'late-symbol (intern-soft (concat \"late\" \"-symbol\")))) result)"))
      (forget (lambda () (unintern (concat "late" "-symbol") obarray))))
  (defvar midway nil)
  (dolist (label '("new" "new again"))
    (funcall forget)
    (show label file))
  (let ((midway forget)) (show "uninterned midway" file))
  (let ((read-symbol-shorthands nil)
        (midway (lambda () (setq read-symbol-shorthands '(("late-" . "long-"))))))
    (show "shorthands midway" file))
  (let* ((obarray obarray)
         (midway (lambda () (setq obarray (obarray-make)))))
    (show "another obarray midway" file)))

(let* ((file (write-compiled "edited.elc" "(push 'old result)"))
       (time (file-attribute-modification-time (file-attributes file))))
  (show "before an edit" file)
  (write-compiled "edited.elc" "(push 'new result)")
  (set-file-times file time)
  (show "same size and time" file))

(let ((file (write-compiled "broken.elc" "(push 'before result)" "(push 'after")))
  (show "cut short" file)
  (show "cut short again" file))

(let ((near (expand-file-name "near" folder))
      (far (expand-file-name "far" folder))
      (absent (expand-file-name "absent" folder)))
  (mapc #'make-directory (list near far))
  (write-compiled "far/found.elc" "(push 'far result)")
  ;; A folder that has just changed is not remembered.
  (sleep-for 3.1)
  (let ((load-path (append (list absent near far) load-path)))
    (dotimes (_ 20) (load "found" nil t))
    (show "searched often" "found")
    (write-compiled "near/found.elc" "(push 'near result)")
    (show "just appeared" "found")
    (make-directory absent)
    (write-compiled "absent/found.elc" "(push 'nearest result)")
    (show "in a new folder" "found")
    (delete-directory absent t)
    (delete-directory near t)
    (show "gone again" "found")))

(delete-directory folder t)
